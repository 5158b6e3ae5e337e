"""Launches one kernel name in several configurations through the fake driver, as Triton 3.6 does.

The test copies this file to triton/compiler/compiler.py, and calls `main`.
"""

import ctypes
from types import SimpleNamespace

import fake_gpu


class CompiledKernel:
    def __init__(self, name, factor):
        names = ("x", "count", "FACTOR", "BLOCK")
        parameters = [
            SimpleNamespace(num=i, name=each, is_constexpr=each.isupper())
            for i, each in enumerate(names)
        ]
        self.src = SimpleNamespace(
            fn=SimpleNamespace(params=parameters),
            signature=dict(zip(names, ("*fp32", "i32", "constexpr", "constexpr"), strict=True)),
            constants={(2,): factor, (3,): 1024},
        )
        self.metadata = SimpleNamespace(num_warps=4, num_stages=3, num_ctas=1, maxnreg=None)
        self.name, self.function = name, None

    def _init_handles(self):
        if self.function is None:
            self.function = fake_gpu.libc.strdup(self.name.encode())

    def run(self, stream):
        self._init_handles()
        rounds = (ctypes.c_uint32 * 16)(*[100] * 16)
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(rounds))
        shape = (8, 1, 1, 128, 1, 1)
        function = ctypes.c_void_p(self.function)
        fake_gpu.driver.cuLaunchKernel(function, *shape, 0, stream, parameters, None)


def main(factors=(3, 5), understood=True):
    """The first configuration runs 8 times and the second 4, mostly in a graph."""
    driver = fake_gpu.driver
    stream, graph, executable = (ctypes.c_void_p() for _ in range(3))
    fake_gpu.use_device()
    driver.cuStreamCreate(ctypes.byref(stream), 1)
    first, second = (CompiledKernel("scale", factor) for factor in factors)
    kernels = (first, first, second, CompiledKernel("alone", 1))
    if not understood:
        del first.src, second.src
    for kernel in kernels:
        kernel.run(stream)
    driver.cuStreamBeginCapture_v2(stream, 0)
    for kernel in kernels:
        kernel.run(stream)
    driver.cuStreamEndCapture(stream, ctypes.byref(graph))
    driver.cuGraphInstantiateWithFlags(ctypes.byref(executable), graph, ctypes.c_uint64(0))
    for _ in range(3):
        driver.cuGraphLaunch(executable, stream)
    driver.cuCtxSynchronize()
