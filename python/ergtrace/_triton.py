"""`record --triton`: tells the probe the meta-parameters of each kernel that Triton loads."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any

from . import _probe

OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


def parameters_of(kernel: Any) -> Iterator[tuple[str, object]]:
    """Leaves out the integers that Triton specialises by itself, which the user did not choose."""
    source = kernel.src
    # A kernel that was compiled from a file of IR has no function.
    for parameter in getattr(getattr(source, "fn", None), "params", ()):
        if not parameter.is_constexpr:
            kind = source.signature.get(parameter.name)
            if isinstance(kind, str) and kind.startswith("*"):
                yield parameter.name, kind
        elif (parameter.num,) in source.constants:
            yield parameter.name, source.constants[parameter.num,]
        else:  # before Triton 3.3
            yield parameter.name, source.constants[parameter.name]
    for option in OPTIONS:
        if getattr(kernel.metadata, option, None) is not None:
            yield option, getattr(kernel.metadata, option)


def describe(kernel: Any) -> None:
    try:
        pairs = (f"{name}={value}" for name, value in parameters_of(kernel))
        fields = [kernel.name, *(re.sub(r"[\t\0]", " ", pair) for pair in pairs)]
        _probe.describe_kernel(kernel.function, "\t".join(fields))
    except Exception as error:
        note_fault(type(error).__name__)


@functools.cache
def note_fault(cause: str) -> None:
    _probe.note(
        f"--triton: this version of Triton is not understood ({cause}), "
        "so some kernels lack their meta-parameters"
    )


def instrument(compiler: Any) -> None:
    """Triton's own hook for loading is not given the kernel's constants."""
    load = getattr(getattr(compiler, "CompiledKernel", None), "_init_handles", None)
    if load is None:
        note_fault("no CompiledKernel._init_handles")
        return

    @functools.wraps(load)
    def load_and_describe(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
        was_loaded = getattr(kernel, "function", None) is not None  # each launch calls this
        result = load(kernel, *arguments, **keywords)
        if not was_loaded:
            describe(kernel)
        return result

    compiler.CompiledKernel._init_handles = load_and_describe
