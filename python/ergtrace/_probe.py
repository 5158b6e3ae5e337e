"""Calls into libergtrace.so, whose path `ergtrace record` puts in ERGTRACE_PROBE."""

from __future__ import annotations

import ctypes
import math
import os
import sys
from collections.abc import Iterable
from itertools import chain
from typing import Any


def _load() -> ctypes.CDLL | None:
    path = os.environ.get("ERGTRACE_PROBE")
    # PyDLL holds the GIL during a call, since releasing it costs more than a call. PyPy lacks it.
    library = getattr(ctypes, "PyDLL", ctypes.CDLL)
    try:
        return library(path) if path else None
    except OSError:
        return None


_library = _load()
LOADED = _library is not None
_ROW = "%s\0%d\0%d\0%.1s\0"  # as ergtrace_probe_serve_rows() reads it


def is_compiling() -> bool:
    """torch.compile folds this to True, so it never traces the probe calls that this guards."""
    torch = sys.modules.get("torch")
    ask = getattr(getattr(torch, "compiler", None), "is_compiling", None)
    return ask is not None and bool(ask())


def is_listening() -> bool:
    return LOADED and not is_compiling()


def _call(function: str, *arguments: object) -> object:
    return None if _library is None else getattr(_library, function)(*arguments)


def _encode(text: object) -> bytes:
    return text if isinstance(text, bytes) else str(text).encode(errors="backslashreplace")


def begin(name: str) -> None:
    _call("ergtrace_probe_begin", _encode(name))


def end() -> None:
    _call("ergtrace_probe_end")


def follow_tasks(context: object, region: object) -> bool:
    """Must be called inside `context.run`, with the region in a context variable."""
    if sys.implementation.name != "cpython":
        return False
    objects = ctypes.py_object(context), ctypes.py_object(region)
    header_bytes = ctypes.c_size_t(object.__basicsize__)
    return bool(_call("ergtrace_probe_follow_tasks", *objects, header_bytes))


def unfollow_tasks() -> None:
    _call("ergtrace_probe_unfollow_tasks")


def task_begin(name: str, region: object) -> bool:
    return bool(_call("ergtrace_probe_task_begin", _encode(name), ctypes.py_object(region)))


def task_end(region: object) -> None:
    _call("ergtrace_probe_task_end", ctypes.py_object(region))


def work(amount: float, unit: str) -> None:
    try:
        number = float(amount)
    except Exception:
        # A script that works without ergtrace must not fail under it. The report notes the NaN.
        number = math.nan
    _call("ergtrace_probe_work", ctypes.c_double(number), _encode(unit))


def _count(value: Any) -> ctypes.c_int64:
    """The probe takes -1 for a count that is missing or invalid."""
    try:
        return ctypes.c_int64(max(-1, min(int(value), 2**62)))
    except Exception:
        return ctypes.c_int64(-1)


def _request_id(request: object) -> bytes:
    return str(request).encode(errors="backslashreplace").replace(b"\0", b"\\0")


def _serve_fields(fields: tuple[Any, ...]) -> None:
    count = len(fields) // 4
    try:
        text = (_ROW * count % fields).encode("utf-8", "backslashreplace")
    except Exception:
        text = b""
    if text.count(0) == len(fields):
        _call("ergtrace_probe_serve_rows", text, count)
        return
    # An ID holds a NUL, or a count is not a number. The report notes the latter.
    for first in range(0, 4 * count, 4):
        request, tokens, context, prefill = fields[first : first + 4]
        phase = -1 if prefill is None else int(bool(prefill))
        _call("ergtrace_probe_serve", _request_id(request), _count(tokens), _count(context), phase)


def serve(request: object, tokens: object, context: object, prefill: object) -> None:
    _serve_fields((request, tokens, context, None if prefill is None else bool(prefill)))


def serve_batch(rows: Iterable[tuple[Any, Any, Any, Any]]) -> None:
    """`serve` for a whole step. A row is (request, tokens, context, prefill)."""
    _serve_fields(tuple(chain.from_iterable(rows)))


def request_tenant(request: object, tenant: object) -> None:
    _call("ergtrace_probe_request_tenant", _request_id(request), _encode(tenant))


def request_begin(request: object, tenant: object = None) -> None:
    _call("ergtrace_probe_request_begin", _request_id(request))
    if tenant is not None:
        request_tenant(request, tenant)


def request_end(
    request: object, input_tokens: object = None, output_tokens: object = None, ok: object = True
) -> None:
    counts = _count(input_tokens), _count(output_tokens)
    _call("ergtrace_probe_request_end", _request_id(request), *counts, int(bool(ok)))


def expect_regions() -> None:
    _call("ergtrace_probe_expect_regions")


def past_region(name: str, begin_ns: int, end_ns: int) -> None:
    times = ctypes.c_int64(begin_ns), ctypes.c_int64(end_ns)
    _call("ergtrace_probe_past_region", _encode(name), *times)


def module_functions() -> tuple[Any, Any]:
    """The probe's own begin(name) and end(), since a wrapper would cost as much as they do."""
    assert _library is not None
    return _library.ergtrace_probe_module_begin, _library.ergtrace_probe_module_end


def note(text: str) -> None:
    _call("ergtrace_probe_note", _encode(text))


def describe_kernel(function: int, text: str) -> None:
    _call("ergtrace_probe_describe_kernel", ctypes.c_void_p(function), _encode(text))
