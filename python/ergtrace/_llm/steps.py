"""An engine's step as a region. A thread has at most one open step."""

from __future__ import annotations

import threading
from collections.abc import Iterable

from .. import _probe

# The request, the tokens processed for it, its tokens already in the KV cache, and whether this is
# prefill.
Row = tuple[str, int, int, bool]


class _Thread(threading.local):
    in_step = False
    rows: Iterable[Row] | None = None  # not yet sent


_thread = _Thread()


def begin(name: str) -> None:
    end()
    _probe.begin(name)
    _thread.in_step = True


def begin_batch(rows: Iterable[Row], prefills: list[bool]) -> None:
    """Begins a step that is named after its rows' phases. A step that serves nobody is no region.

    The rows are read only in `launched`, so a generator costs the GPU no time.
    """
    if prefills:
        begin("decode" if not any(prefills) else "prefill" if all(prefills) else "mixed")
        _thread.rows = rows


def launched(*_: object, **__: object) -> None:
    """Sends the step's rows. By now the GPU has work, so it does not wait for this."""
    rows, _thread.rows = _thread.rows, None
    if rows:
        _probe.serve_batch(rows)


def end(*_: object, **__: object) -> None:
    """Takes any arguments, so that it can serve as a hook."""
    if _thread.in_step:
        _thread.in_step = False
        try:
            launched()
        finally:
            _probe.end()
