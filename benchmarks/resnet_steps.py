"""Trains ResNet-50 for a few steps for each line "BATCH STEPS" on stdin, and prints the mean
seconds per step. overhead.py alternates between several of these processes, each traced
differently."""

import sys
import time

import torch
import torchvision


def main() -> None:
    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for line in sys.stdin:
        batch, steps = map(int, line.split())
        images = torch.randn(batch, 3, 224, 224, device="cuda")
        labels = torch.arange(batch, device="cuda")
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            with torch.autocast("cuda", dtype=torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
        torch.cuda.synchronize()
        print((time.perf_counter() - began) / steps, flush=True)


if __name__ == "__main__":
    main()
