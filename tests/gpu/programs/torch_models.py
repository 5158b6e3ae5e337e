"""Unmodified training scripts: `torch_models.py gpt2|resnet|ties STEPS`."""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def train(model, loss_of, steps):
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    for _ in range(steps):
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = loss_of()
        loss.backward()
        optimizer.step()
    torch.cuda.synchronize()


def gpt2(steps):
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config())
        ids = torch.randint(50257, (8, 1024))
    train(model, lambda: model(ids, labels=ids).loss, steps)


def resnet(steps):
    import torchvision

    with torch.device("cuda"):
        model = torchvision.models.resnet50()
        images, labels = torch.randn(128, 3, 224, 224), torch.arange(128)
    train(model, lambda: nn.functional.cross_entropy(model(images), labels), steps)


class Product(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.eye(2048))

    def forward(self, x):
        return x @ self.weight  # the product


class Pair(nn.Module):
    """The backward pass of `product` is two such products, and that of `scale` next to nothing."""

    def __init__(self):
        super().__init__()
        self.scale, self.product = nn.Tanh(), Product()

    def forward(self, x):
        return self.product(self.scale(x))


def ties(steps):
    def second_order(model, x):
        return torch.autograd.grad(model(x).square().sum(), x, create_graph=True)[0]

    ways = {
        "Plain": lambda model, x: model(x),
        "Reentrant": lambda model, x: checkpoint(model, x, use_reentrant=True),
        "Recomputed": lambda model, x: checkpoint(model, x, use_reentrant=False),
        "SecondOrder": second_order,
    }
    for name, way in ways.items():
        model = type(name, (Pair,), {})().cuda()
        optimizer = torch.optim.SGD(model.parameters(), lr=0)
        x = torch.randn(2048, 2048, device="cuda", requires_grad=True)
        for _ in range(steps):
            way(model, x).square().sum().backward()
            optimizer.step()
    torch.cuda.synchronize()


globals()[sys.argv[1]](int(sys.argv[2]))
