"""What marking modules adds to `--torch`, in training steps that are bound by launches.

Steps with and without the marks alternate in one process, since processes differ by more than that.

ergtrace record -q --torch -- python3 benchmarks/torch_modules.py
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers

PAIRS = 120
MARKED = torch.nn.Module.__call__
PLAIN = MARKED.__wrapped__


def compare(name: str, model: Any, loss_of: Callable[[], Any]) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step_ms(call: Any) -> float:
        torch.nn.Module.__call__ = call
        torch.cuda.synchronize()
        began = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = loss_of()
        loss.backward()
        optimizer.step()
        torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - began)

    step_ms(MARKED)
    turns = [(step_ms(PLAIN), step_ms(MARKED)) for _ in range(PAIRS)]
    low, median, high = statistics.quantiles(marked / plain - 1 for plain, marked in turns)
    plain_ms = statistics.median(plain for plain, _ in turns)
    print(f"{name}: {plain_ms:.1f} ms without; {median:+.1%} ({low:+.1%} to {high:+.1%}) with")


def main() -> None:
    with torch.device("cuda"):
        resnet = torchvision.models.resnet50()
        images, labels = torch.randn(4, 3, 224, 224), torch.arange(4)
        gpt2 = transformers.GPT2LMHeadModel(transformers.GPT2Config())
        ids = torch.randint(50257, (1, 128))
    loss = torch.nn.functional.cross_entropy
    compare("ResNet-50, batch 4", resnet, lambda: loss(resnet(images), labels))
    compare("GPT-2, 128 tokens", gpt2, lambda: gpt2(ids, labels=ids).loss)


if __name__ == "__main__":
    main()
