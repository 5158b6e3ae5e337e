"""Trains a byte-level GPT on random text, with an evaluation halfway. diff_gate.py records it."""

import argparse
import time
from typing import Any

import ergtrace
import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS, CONTEXT, VOCABULARY = 768, 12, 1024, 256
EVALUATION_BATCHES = 6


def make_block() -> Any:
    return nn.ModuleList(
        [
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 3 * WIDTH),
            nn.Linear(WIDTH, WIDTH),
            nn.Sequential(
                nn.LayerNorm(WIDTH),
                nn.Linear(WIDTH, 4 * WIDTH),
                nn.GELU(),
                nn.Linear(4 * WIDTH, WIDTH),
            ),
        ]
    )


def loss_of(model: Any, text: Any) -> Any:
    embed, *blocks, head = model
    with torch.autocast("cuda", dtype=torch.bfloat16):
        x = embed(text[:, :-1])
        for norm, project_in, project_out, perceptron in blocks:
            heads = project_in(norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
            x = x + project_out(mixed.transpose(1, 2).flatten(2))
            x = x + perceptron(x)
        return functional.cross_entropy(head(x).flatten(0, 1), text[:, 1:].flatten())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=33)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--pause", type=float, default=0, help="seconds, in each step")
    options = parser.parse_args()
    torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles for seconds at each start
    with torch.device("cuda"):
        head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))
        blocks = [make_block() for _ in range(options.layers)]
        model = nn.ModuleList([nn.Embedding(VOCABULARY, WIDTH), *blocks, head])
    weights = list(model.parameters())

    def load() -> Any:
        return torch.randint(VOCABULARY, (options.batch, CONTEXT + 1)).cuda()

    for step in range(options.steps):
        with ergtrace.region("step"):
            with ergtrace.region("forward"):
                loss = loss_of(model, load())
            with ergtrace.region("backward"):
                gradients = torch.autograd.grad(loss, weights)
            with ergtrace.region("update"), torch.no_grad():
                torch._foreach_add_(weights, gradients, alpha=-1e-3)
            loss.item()
            time.sleep(options.pause)
            if step == options.steps // 2:
                with ergtrace.region("evaluate"), torch.no_grad():
                    sum(loss_of(model, load()).item() for _ in range(EVALUATION_BATCHES))


if __name__ == "__main__":
    main()
