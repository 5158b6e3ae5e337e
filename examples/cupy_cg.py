"""Solves Poisson's equation by conjugate gradients. It needs an NVIDIA GPU and CuPy."""

import cupy as cp
import ergtrace

SIDE = 8192


@ergtrace.region
def laplacian(u):
    result = 4 * u
    result[1:] -= u[:-1]
    result[:-1] -= u[1:]
    result[:, 1:] -= u[:, :-1]
    result[:, :-1] -= u[:, 1:]
    return result


def iterate(x, residual, direction):
    product, squared = laplacian(direction), cp.vdot(residual, residual)
    length = squared / cp.vdot(direction, product)
    x += length * direction
    residual -= length * product
    direction *= cp.vdot(residual, residual) / squared
    direction += residual


def main():
    residual = cp.ones((SIDE, SIDE), cp.float32)
    x, direction = cp.zeros_like(residual), residual.copy()
    with ergtrace.region("warm-up"):  # the first use of each kernel compiles it
        iterate(x, residual, direction)
    for _ in range(600):
        with ergtrace.region("step", cells=x.size):
            iterate(x, residual, direction)
    print(f"largest value {float(x.max()):.4g}")


if __name__ == "__main__":
    main()
