"""Two configurations with equal grids, blocks and resources, launched directly and in a graph."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale(x, FACTOR: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, tl.load(x + offsets) * FACTOR)


@triton.autotune([triton.Config({"BLOCK": 256}), triton.Config({"BLOCK": 1024})], key=[])
@triton.jit
def tuned(x, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 1.0)


def launch_both():
    for factor in (3, 3, 5):
        scale[(x.numel() // 1024,)](x, factor, 1024)


x = torch.zeros(2**24, device="cuda")
for _ in range(10):
    launch_both()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    launch_both()
for _ in range(90):
    graph.replay()
tuned[lambda meta: (x.numel() // meta["BLOCK"],)](x)
torch.cuda.synchronize()
