"""Five programs as people first write them, each with the changes that `advise` may ask for.

    python3 benchmarks/advice_programs.py PROGRAM [FINDING]

They know nothing of ergtrace. Each step is an NVTX range, and the weights are random.
"""

import io
import sys
import time
from collections.abc import Callable, Iterator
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


# Each program, with the findings whose remedies it has.
PROGRAMS: dict[str, tuple[Callable[[str], Step], list[str]]] = {
    "bert": (bert, ["fp32-products", "unfused-optimizer"]),
    "densenet": (densenet, ["layout-conversions", "unfused-optimizer"]),
    "vit": (vit, ["data-loading", "unfused-optimizer"]),
    "decode": (decode, ["launch-waits"]),
    "gray-scott": (gray_scott, ["elementwise-chains"]),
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
