"""Queues two CUDA graphs of equal kernels until stdin ends, and never waits for the GPU.

graph_queue.py PAUSE_S. Without a pause between launches, the host runs far ahead of the GPU.
"""

import select
import sys

import torch

graphs = [torch.cuda.CUDAGraph() for _ in range(2)]
for graph in graphs:
    with torch.cuda.graph(graph):
        for _ in range(5):
            torch.cuda._sleep(200_000)  # cycles
print("ready", flush=True)
while not select.select([sys.stdin], [], [], float(sys.argv[1]))[0]:
    for graph in graphs:
        graph.replay()
torch.cuda.synchronize()
