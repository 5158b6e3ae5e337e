"""`record --torch`: regions for the steps and operators of an unmodified PyTorch script.

Only backward() and the optimizers are wrapped. A forward pass can be recognised only when the
backward pass follows it. These regions are therefore reported after the fact, with explicit times.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from . import _probe
from ._torch_modules import mark_modules


class Steps:
    """A step lasts from the end of the previous step to the end of its own last optimizer call."""

    def __init__(self) -> None:
        self.begin_ns = self.forward_ns = time.monotonic_ns()
        self.end_ns = 0  # 0 until an optimizer has run in this step
        self.wrapped = threading.Lock()  # held in a wrapped call, so nested ones are not timed

    def after_set_up(self, begin_ns: int, end_ns: int) -> None:
        """The first step begins once the optimizers have been created."""
        if self.begin_ns == self.forward_ns:
            self.begin_ns = self.forward_ns = end_ns

    def close_step(self) -> None:
        if self.end_ns:
            _probe.past_region("step", self.begin_ns, self.end_ns + 1)
            self.begin_ns, self.end_ns = self.end_ns + 2, 0

    def after_backward(self, begin_ns: int, end_ns: int) -> None:
        self.close_step()
        _probe.past_region("forward", self.forward_ns + 3, begin_ns - 1)
        _probe.past_region("backward", begin_ns, end_ns)
        self.forward_ns = end_ns

    def after_optimizer(self, begin_ns: int, end_ns: int) -> None:
        _probe.past_region("optimizer", begin_ns, end_ns)
        self.forward_ns = self.end_ns = end_ns

    def wrap(self, function: Any, after: Callable[[int, int], None]) -> Any:
        @functools.wraps(function)
        def timed(*arguments: Any, **keywords: Any) -> Any:
            if _probe.is_compiling() or not self.wrapped.acquire(blocking=False):
                return function(*arguments, **keywords)
            _probe.expect_regions()
            begin_ns = time.monotonic_ns()
            try:
                return function(*arguments, **keywords)
            finally:
                self.wrapped.release()
                after(begin_ns, time.monotonic_ns())

        return timed


def mark_steps(torch: Any) -> None:
    steps = Steps()
    atexit.register(steps.close_step)
    torch.autograd.backward = steps.wrap(torch.autograd.backward, steps.after_backward)
    optimizer = torch.optim.Optimizer
    initialise, hook_step = optimizer.__init__, optimizer.profile_hook_step
    # The wrapper must enclose PyTorch's own range around step(). Step hooks would run inside it.
    optimizer.profile_hook_step = staticmethod(
        lambda step: steps.wrap(hook_step(step), steps.after_optimizer)
    )
    optimizer.__init__ = steps.wrap(initialise, steps.after_set_up)


def mark_operators(torch: Any) -> None:
    """Like emit_nvtx(), but does not initialise CUDA, which would break a later fork."""
    profiler = torch.autograd.profiler
    off = [False] * 5
    config = profiler.ProfilerConfig(
        profiler.ProfilerState.NVTX, *off, profiler._ExperimentalConfig()
    )
    profiler._enable_profiler(config, set())
    originals = {
        name: getattr(profiler, name) for name in ("_prepare_profiler", "_enable_profiler")
    }

    def stop() -> None:
        atexit.unregister(stop)
        for name, original in originals.items():
            setattr(profiler, name, original)
        # The profiler is enabled only on the thread that imported torch; other threads raise.
        with contextlib.suppress(RuntimeError):
            profiler._disable_profiler()

    def step_aside(name: str, *arguments: Any, **keywords: Any) -> Any:
        stop()
        _probe.note("--torch stopped marking operators when the script began its own profile")
        return originals[name](*arguments, **keywords)

    atexit.register(stop)
    for name in originals:
        setattr(profiler, name, functools.partial(step_aside, name))


def instrument(torch: Any) -> None:
    _probe.expect_regions()
    markers = {"steps": mark_steps}
    if os.environ.get("ERGTRACE_TORCH") != "steps" and not os.environ.get("ERGTRACE_REGIONS_ONLY"):
        markers["operators"] = mark_operators
        markers["modules"] = mark_modules
    for what, mark in markers.items():
        try:
            mark(torch)
        except Exception as error:  # a failure here must not stop the script
            _probe.note(f"--torch cannot mark the {what} of PyTorch {torch.__version__}: {error}")
