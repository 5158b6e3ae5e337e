"""Diffuses heat in single and in double precision. It needs an NVIDIA GPU and numba-cuda."""

import ergtrace
import numpy as np
from numba import cuda

SIDE = 8192


@cuda.jit
def diffuse(old, new, rate):
    column, row = cuda.grid(2)
    if 0 < row < old.shape[0] - 1 and 0 < column < old.shape[1] - 1:
        around = old[row - 1, column] + old[row + 1, column]
        around += old[row, column - 1] + old[row, column + 1]
        new[row, column] = old[row, column] + rate * (around - 4 * old[row, column])


def simulate(dtype):
    plate = np.random.default_rng(0).random((SIDE, SIDE), dtype)
    old, new = cuda.to_device(plate), cuda.to_device(plate)
    launch = diffuse[(SIDE // 32, SIDE // 8), (32, 8)]
    launch(old, new, dtype(0.2))  # the first launch with these types compiles
    for _ in range(3000):
        with ergtrace.region(f"{dtype.__name__} step", cells=plate.size):
            launch(old, new, dtype(0.2))
        old, new = new, old
    print(f"{dtype.__name__}: mean {old.copy_to_host().mean():.4f}")


if __name__ == "__main__":
    simulate(np.float32)
    simulate(np.float64)
