"""Steps of a model with Llama-8B's layers, which log their own times and SM clocks on the GPU.

    python3 clock_steps.py decode|prefill|eager SECONDS LOG

`decode` is a CUDA graph that is bound by memory, `prefill` is bound by arithmetic, and `eager` by
the host. LOG gets a JSON list with [ns, MHz] from before and after each step.
"""

import json
import sys
import time
from pathlib import Path

import cupy
import torch
from torch.nn import functional

WIDTH, INNER, HEADS, KV_HEADS, HEAD_WIDTH, CONTEXT = 4096, 14336, 32, 8, 128, 1024
# Layers, sequences and tokens.
SIZES = {"decode": (24, 16, 1), "prefill": (2, 1, 3072), "eager": (12, 4, 1)}
STAMP = cupy.RawKernel(
    r"""
    __device__ long long timer() {
        long long ns;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
        return ns;
    }
    extern "C" __global__ void own_stamp(long long *log) {
        long long start = timer(), first, last;
        while ((first = timer()) == start) {}
        long long cycles = clock64();
        while ((last = timer()) - first < 10000) {}
        cycles = clock64() - cycles;
        long long n = ++log[0];
        log[2 * n] = first;
        log[2 * n + 1] = cycles * 1000 / (last - first);
    }""",
    "own_stamp",
)


def random(*shape, scale=1.0):
    return torch.empty(shape, device="cuda", dtype=torch.bfloat16).normal_(0, scale)


def make_layer(sequences, tokens):
    shapes = [(WIDTH, WIDTH), (WIDTH, WIDTH), (2 * INNER, WIDTH), (WIDTH, INNER)]
    query, out, gate_up, down = (random(*shape, scale=0.01) for shape in shapes)
    keys, values = random(2, sequences, KV_HEADS, CONTEXT, HEAD_WIDTH)

    def layer(x):
        q = functional.linear(functional.rms_norm(x, [WIDTH]), query)
        q = q.view(sequences, KV_HEADS, tokens * HEADS // KV_HEADS, HEAD_WIDTH)
        mixed = functional.scaled_dot_product_attention(q, keys, values)
        x = x + functional.linear(mixed.reshape(x.shape), out)
        gate, up = functional.linear(functional.rms_norm(x, [WIDTH]), gate_up).chunk(2, -1)
        return x + functional.linear(functional.silu(gate) * up, down)

    return layer


def main(kind, seconds, log_path):
    count, sequences, tokens = SIZES[kind]
    stream = torch.cuda.Stream()
    torch.cuda.set_stream(stream)
    same_stream = cupy.cuda.ExternalStream(stream.cuda_stream)
    layers = [make_layer(sequences, tokens) for _ in range(count)]
    inputs = random(sequences * tokens, WIDTH)
    log = torch.zeros(1 << 20, dtype=torch.int64, device="cuda")

    def stamp():
        with same_stream:
            STAMP((1,), (1,), (cupy.uint64(log.data_ptr()),))

    def forward():
        x = inputs
        for layer in layers:
            x = layer(x)

    forward()
    stamp()
    if kind == "decode":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            forward()
        forward = graph.replay
    log.zero_()
    until = time.monotonic() + float(seconds)
    while time.monotonic() < until:
        with torch.cuda.nvtx.range("step"):
            stamp()
            forward()
            stamp()
            stream.synchronize()
    Path(log_path).write_text(json.dumps(log[2 : 2 * int(log[0]) + 2].view(-1, 2).tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
