"""Replays CUDA graphs of a small model until stdin ends, and checks every result.

graph_steps.py WIDTH RECAPTURE_STEPS
"""

import select
import sys

import ergtrace
import torch

width, recapture_steps = map(int, sys.argv[1:])
torch.manual_seed(0)
layers = [layer for _ in range(4) for layer in (torch.nn.Linear(width, width), torch.nn.GELU())]
model = torch.nn.Sequential(*layers).cuda().half().requires_grad_(False)
batch = torch.randn(width, width, device="cuda").half()
expected = model(batch)


def capture():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = model(batch)
    return graph, output


first = latest = capture()
print("ready", flush=True)
steps = 0
while not select.select([sys.stdin], [], [], 0)[0]:
    steps += 1
    if steps % recapture_steps == 0:
        latest = capture()
    with ergtrace.region("step", tokens=width):
        for graph, output in (first, latest):
            output.zero_()
            for _ in range(5):
                graph.replay()
            assert torch.equal(output, expected)
print(steps, "steps gave the same result")
