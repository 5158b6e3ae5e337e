"""Calls into libergtrace.so, whose path `ergtrace record` puts in ERGTRACE_PROBE."""

from __future__ import annotations

import ctypes
import math
import os
import sys


def _load() -> ctypes.PyDLL | None:
    path = os.environ.get("ERGTRACE_PROBE")
    try:
        # PyDLL holds the GIL during a call. Releasing it would cost more than these calls do.
        return ctypes.PyDLL(path) if path else None
    except OSError:
        return None


_library = _load()
LOADED = _library is not None


def is_compiling() -> bool:
    """torch.compile folds this to True, so it never traces the probe calls that this guards."""
    torch = sys.modules.get("torch")
    ask = getattr(getattr(torch, "compiler", None), "is_compiling", None)
    return ask is not None and bool(ask())


def is_listening() -> bool:
    return LOADED and not is_compiling()


def _call(function: str, *arguments: object) -> None:
    getattr(_library, function)(*arguments)


def _encode(text: object) -> bytes:
    return text if isinstance(text, bytes) else str(text).encode(errors="backslashreplace")


def begin(name: str) -> None:
    _call("ergtrace_probe_begin", _encode(name))


def end() -> None:
    _call("ergtrace_probe_end")


def work(amount: float, unit: str) -> None:
    try:
        number = float(amount)
    except Exception:
        # A script that works without ergtrace must not fail under it. The report notes the NaN.
        number = math.nan
    _call("ergtrace_probe_work", ctypes.c_double(number), _encode(unit))


def expect_regions() -> None:
    _call("ergtrace_probe_expect_regions")


def past_region(name: str, begin_ns: int, end_ns: int) -> None:
    times = ctypes.c_int64(begin_ns), ctypes.c_int64(end_ns)
    _call("ergtrace_probe_past_region", _encode(name), *times)


def note(text: str) -> None:
    _call("ergtrace_probe_note", _encode(text))
