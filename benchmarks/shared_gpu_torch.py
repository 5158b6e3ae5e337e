"""A fixed amount of PyTorch's work for shared_gpu.py, with the arguments of shared_gpu_job.cu.

`train` trains an MLP on batches of SIZE. `decode` replays a CUDA graph of a small transformer on
SIZE tokens, whose kernels keep the GPU busy but leave most of it unused.
"""

import sys
import time
from collections.abc import Callable

import torch
from torch import nn


def training_step(batch: int) -> Callable[[], None]:
    layers = [x for _ in range(6) for x in (nn.Linear(512, 512), nn.LayerNorm(512), nn.GELU())]
    model = nn.Sequential(*layers).to("cuda", torch.bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)
    data = torch.randn(batch, 512, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        optimizer.zero_grad()
        (model(data) - data).square().mean().backward()
        optimizer.step()

    return step


def decoding_step(tokens: int) -> Callable[[], None]:
    layer = nn.TransformerEncoderLayer(512, 8, 2048, dropout=0, batch_first=True)
    model = nn.TransformerEncoder(layer, 8).to("cuda").eval()
    data = torch.randn(1, tokens, 512, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(data)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            model(data)
    replay: Callable[[], None] = graph.replay
    return replay


def main() -> None:
    kind, size, steps, _, _, start_ns = sys.argv[1:]
    torch.manual_seed(0)
    step = (training_step if kind == "train" else decoding_step)(int(size))
    step()
    torch.cuda.synchronize()
    time.sleep(max(int(start_ns) - time.monotonic_ns(), 0) / 1e9)
    began_ns = time.monotonic_ns()
    for _step in range(int(steps)):
        step()
    torch.cuda.synchronize()
    print(began_ns, time.monotonic_ns())
    time.sleep(0.7)


if __name__ == "__main__":
    main()
