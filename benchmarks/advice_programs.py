"""Programs as people first write them, each with the changes that `advise` may ask for.

    python3 benchmarks/advice_programs.py PROGRAM [FINDING]

They know nothing of ergtrace. Each step is an NVTX range, and the weights are random.
"""

import io
import sys
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

WARM_UP_STEPS = 3
SECONDS = 5
Step = Callable[[], object]


def trainer(model: Any, loss: Callable[[], Any], fix: str, in_bf16: bool = True) -> Step:
    import torch

    optimizer = torch.optim.AdamW(
        model.parameters(), 1e-5, fused=fix == "unfused-optimizer" or None
    )

    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16, enabled=in_bf16):
            value = loss()
        value.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def bert(fix: str) -> Step:
    """Fine-tunes BERT for classification, in PyTorch's default precision."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    if fix == "fp32-products":
        torch.set_float32_matmul_precision("high")
    with torch.device("cuda"):
        model = BertForSequenceClassification(BertConfig()).train()
        tokens, labels = torch.randint(30000, (64, 128)), torch.randint(2, (64,))
    return trainer(model, lambda: model(tokens, labels=labels).loss, fix, in_bf16=False)


def densenet(fix: str) -> Step:
    """Trains DenseNet-121 in mixed precision."""
    import torch
    import torchvision

    with torch.device("cuda"):
        model = torchvision.models.densenet121()
        images, labels = torch.randn(192, 3, 224, 224), torch.randint(1000, (192,))
    if fix == "layout-conversions":
        model = model.to(memory_format=torch.channels_last)
        images = images.to(memory_format=torch.channels_last)
    return trainer(model, lambda: torch.nn.functional.cross_entropy(model(images), labels), fix)


def vit(fix: str) -> Step:
    """Trains a vision transformer on JPEG files, which it decodes and augments as it goes."""
    import torch
    from PIL import Image
    from torchvision import models, transforms

    file = io.BytesIO()
    Image.effect_mandelbrot((500, 375), (-2, -1, 1, 1), 100).convert("RGB").save(file, "JPEG")
    augment = transforms.Compose([transforms.RandomResizedCrop(224), transforms.ToTensor()])

    class Photos:
        def __len__(self) -> int:
            return 10**6

        def __getitem__(self, index: int) -> tuple[Any, int]:
            return augment(Image.open(io.BytesIO(file.getvalue()))), index % 1000

    fixed = fix == "data-loading"
    flags = {"num_workers": 8, "pin_memory": True, "persistent_workers": True} if fixed else {}
    batches: Iterator[Any] = iter(torch.utils.data.DataLoader(Photos(), 128, **flags))
    with torch.device("cuda"):
        model = models.vit_b_32()

    def loss() -> Any:
        images, labels = (part.to("cuda", non_blocking=fixed) for part in next(batches))
        return torch.nn.functional.cross_entropy(model(images), labels)

    return trainer(model, loss, fix)


def decode(fix: str) -> Step:
    """Decodes a token for each of 8 sequences, with a Llama of a billion parameters."""
    import torch
    import transformers

    batch, context = 8, 256
    torch.set_default_device("cuda")
    torch.set_default_dtype(torch.bfloat16)
    torch.set_grad_enabled(False)
    config = transformers.LlamaConfig(
        hidden_size=2048, intermediate_size=8192, num_hidden_layers=16, num_key_value_heads=8
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    prompt = torch.randint(config.vocab_size, (batch, context))
    cache = transformers.StaticCache(config=config, max_cache_len=context + 8)
    model(prompt, past_key_values=cache, logits_to_keep=1)
    token, position = prompt[:, -1:].clone(), torch.full((batch, 1), context)
    mask = torch.ones(batch, 1, 1, context + 8, dtype=torch.bool)

    def step() -> None:
        for layer in cache.layers:  # so that every step does the same work
            layer.cumulative_length.fill_(context)
        output = model(token, attention_mask=mask, position_ids=position, past_key_values=cache)
        token.copy_(output.logits.argmax(-1))

    if fix != "launch-waits":
        return step
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    replay: Step = graph.replay
    return replay


def gray_scott(fix: str) -> Step:
    """Integrates a reaction-diffusion system with CuPy, ten time steps at a time."""
    import cupy

    def update(*parts: Any) -> tuple[Any, Any]:
        u, u_n, u_s, u_w, u_e, v, v_n, v_s, v_w, v_e = parts
        reacted = u * v * v
        return (
            u + 0.16 * (u_n + u_s + u_w + u_e - 4 * u) - reacted + 0.035 * (1 - u),
            v + 0.08 * (v_n + v_s + v_w + v_e - 4 * v) + reacted - 0.1 * v,
        )

    def stencil(a: Any) -> tuple[Any, ...]:
        return a[1:-1, 1:-1], a[:-2, 1:-1], a[2:, 1:-1], a[1:-1, :-2], a[1:-1, 2:]

    advance = cupy.fuse(update) if fix == "elementwise-chains" else update
    u, v = (cupy.random.rand(4096, 4096, dtype=cupy.float32) / 2 for _ in range(2))

    def step() -> None:
        for _ in range(10):
            u[1:-1, 1:-1], v[1:-1, 1:-1] = advance(*stencil(u), *stencil(v))

    return step


def speech(fix: str) -> Step:
    """Trains ResNet-34 on spectrograms, which it computes from waveforms as it goes."""
    import numpy
    import torch
    import torchvision

    class Clips:
        def __len__(self) -> int:
            return 10**6

        def __getitem__(self, index: int) -> tuple[Any, int]:
            wave = numpy.random.default_rng(index).standard_normal(40 * 512)
            frames = numpy.lib.stride_tricks.sliding_window_view(wave, 256)[::128]
            power = abs(numpy.fft.rfft(frames * numpy.hanning(256))[:, :128]) ** 2
            return numpy.log1p(power, dtype=numpy.float32)[None], index % 35

    fixed = fix == "data-loading"
    flags = {"num_workers": 8, "pin_memory": True, "persistent_workers": True} if fixed else {}
    batches: Iterator[Any] = iter(torch.utils.data.DataLoader(Clips(), 512, **flags))
    with torch.device("cuda"):
        model = torchvision.models.resnet34(num_classes=35)
    if fix == "layout-conversions":
        model = model.to(memory_format=torch.channels_last)

    def loss() -> Any:
        clips, labels = (part.to("cuda", non_blocking=fixed) for part in next(batches))
        return torch.nn.functional.cross_entropy(model(clips.expand(-1, 3, -1, -1)), labels)

    return trainer(model, loss, fix)


def tagger(fix: str) -> Step:
    """Trains a perceptron on 3,001 features, with 5,003 classes."""
    import torch

    sizes = [3001, 2500, 2500, 5003]
    if fix == "unaligned-products":
        sizes = [-(-size // 64) * 64 for size in sizes]
    with torch.device("cuda"):
        layers = [(torch.nn.Linear(*pair), torch.nn.ReLU()) for pair in pairwise(sizes)]
        model = torch.nn.Sequential(*[part for layer in layers for part in layer][:-1])
        features, labels = torch.randn(16384, sizes[0]), torch.randint(5003, (16384,))
    return trainer(model, lambda: torch.nn.functional.cross_entropy(model(features), labels), fix)


def vgg(fix: str) -> Step:
    """Trains VGG-16 in PyTorch's default precision."""
    import torch
    import torchvision

    with torch.device("cuda"):
        model = torchvision.models.vgg16()
        images, labels = torch.randn(96, 3, 224, 224), torch.randint(1000, (96,))
    if fix == "layout-conversions":
        model = model.to(memory_format=torch.channels_last)
        images = images.to(memory_format=torch.channels_last)
    loss = torch.nn.functional.cross_entropy
    return trainer(model, lambda: loss(model(images), labels), fix, fix == "tf32-products")


def options(fix: str) -> Step:
    """Prices 30 million options by the formula of Black and Scholes, in PyTorch."""
    import torch

    def price(spot: Any, strike: Any, years: Any, sigma: Any) -> Any:
        spread = sigma * years.sqrt()
        d1 = ((spot / strike).log() + (0.03 + sigma * sigma / 2) * years) / spread
        held, paid = (0.5 * (1 + torch.erf(d / 2**0.5)) for d in (d1, d1 - spread))
        return spot * held - strike * (-0.03 * years).exp() * paid

    run = torch.compile(price) if fix == "elementwise-chains" else price
    inputs = [torch.rand(30_000_000, device="cuda") + 0.1 for _ in range(4)]
    return lambda: [run(*inputs) for _ in range(10)]


# Each program, with the findings whose remedies it has.
PROGRAMS: dict[str, tuple[Callable[[str], Step], list[str]]] = {
    "bert": (bert, ["fp32-products", "unfused-optimizer"]),
    "densenet": (densenet, ["layout-conversions", "unfused-optimizer"]),
    "vit": (vit, ["data-loading", "unfused-optimizer"]),
    "decode": (decode, ["launch-waits"]),
    "gray-scott": (gray_scott, ["elementwise-chains"]),
    "speech": (speech, ["data-loading", "layout-conversions", "unfused-optimizer"]),
    "tagger": (tagger, ["unaligned-products", "unfused-optimizer"]),
    "vgg": (vgg, ["tf32-products", "layout-conversions", "unfused-optimizer"]),
    "options": (options, ["elementwise-chains"]),
}


def main(program: str, fix: str = "") -> None:
    """Prints the joules of a step by the board's energy counter."""
    import pynvml

    step = PROGRAMS[program][0](fix)
    if "cupy" in sys.modules:
        cuda = sys.modules["cupy"].cuda
        push, pop, wait = cuda.nvtx.RangePush, cuda.nvtx.RangePop, cuda.Device().synchronize
    else:
        cuda = sys.modules["torch"].cuda
        push, pop, wait = cuda.nvtx.range_push, cuda.nvtx.range_pop, cuda.synchronize
    pynvml.nvmlInit()
    board = pynvml.nvmlDeviceGetHandleByIndex(0)

    def run(steps: int) -> tuple[float, float]:
        """The seconds and the joules of each."""
        began_s, began_mj = time.monotonic(), pynvml.nvmlDeviceGetTotalEnergyConsumption(board)
        for _ in range(steps):
            push("step")
            step()
            pop()
        wait()
        spent_mj = pynvml.nvmlDeviceGetTotalEnergyConsumption(board) - began_mj
        return (time.monotonic() - began_s) / steps, spent_mj / 1000 / steps

    run(WARM_UP_STEPS)
    print(run(round(SECONDS / run(10)[0]))[1])


if __name__ == "__main__":
    main(*sys.argv[1:])
