"""Runs four configurations of one Triton kernel. It needs an NVIDIA GPU, PyTorch and Triton."""

import ergtrace
import torch
import triton
import triton.language as tl

SIZE = 4096
CONFIGS = [
    {"BLOCK": 64, "GROUP": 8, "num_warps": 4},
    {"BLOCK": 128, "GROUP": 8, "num_warps": 4},
    {"BLOCK": 128, "GROUP": 32, "num_warps": 4},
    {"BLOCK": 128, "GROUP": 8, "num_warps": 8},
]


@triton.jit
def matmul(a, b, c, SIZE: tl.constexpr, BLOCK: tl.constexpr, GROUP: tl.constexpr):
    tile, tiles = tl.program_id(0), SIZE // BLOCK
    row, column = tl.swizzle2d(tile // tiles, tile % tiles, tiles, tiles, GROUP)
    rows = row * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = column * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for first in range(0, SIZE, 64):
        inner = first + tl.arange(0, 64)
        left = tl.load(a + rows * SIZE + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * SIZE + columns), total)
    tl.store(c + rows * SIZE + columns, total.to(tl.float16))


def main():
    a, b, c = torch.randn(3, SIZE, SIZE, device="cuda", dtype=torch.float16)
    for config in CONFIGS:
        launch = matmul[((SIZE // config["BLOCK"]) ** 2,)]
        launch(a, b, c, SIZE, **config)  # the first launch compiles
        for _ in range(4000):
            with ergtrace.region("step", FLOP=2 * SIZE**3):
                launch(a, b, c, SIZE, **config)
        print(config, f"largest error {(c - a @ b).abs().max():.3f}")


if __name__ == "__main__":
    main()
