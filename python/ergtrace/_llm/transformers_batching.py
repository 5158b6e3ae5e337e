"""transformers' continuous batching. A step is one turn of the manager's loop that has a batch."""

from __future__ import annotations

import functools
import threading
from typing import Any

from .. import _probe
from . import steps
from .hooks import RAISED, Engine
from .transformers_ids import Scope

ENGINE = Engine("transformers", (5, 17), (5, 27))


class Requests:
    """Those of one manager."""

    def __init__(self, manager: Any) -> None:
        scope = Scope(manager.model)
        self.suffix, self.owned = f"@{scope.name}", scope.owns_requests

    def end(self, output: Any, ok: bool) -> None:
        if self.owned:
            _probe.request_end(
                f"{output.request_id}{self.suffix}",
                input_tokens=len(output.prompt_ids),
                output_tokens=len(output.generated_tokens),
                ok=ok,
            )

    def before_queueing(self, state: Any, *_: Any, **__: Any) -> None:
        _probe.request_begin(f"{state.request_id}{self.suffix}")

    def after_queueing(self, result: Any, state: Any, *_: Any, **__: Any) -> None:
        if result is RAISED:  # the queue was full
            self.end(state.to_generation_output(), ok=False)

    def before_delivering(self, outputs: list[Any]) -> None:
        for output in outputs:
            if output.is_finished():
                self.end(output, ok=output.error is None)


class _Thread(threading.local):
    requests: Requests | None = None  # None outside the manager's loop, as in the warm-up


_thread = _Thread()
_installing = threading.Lock()  # two threads must not both wrap a method


def _hook_the_queues(manager: Any) -> None:
    requests = manager._ergtrace_requests = Requests(manager)
    router = manager.output_router
    ENGINE.hook(
        (manager.input_queue, "put", requests.before_queueing, requests.after_queueing),
        (router, "deliver_batch", requests.before_delivering, None),
        (router, "deliver", lambda output: requests.before_delivering([output]), None),
    )


def _before_turn(manager: Any, *_: Any, **__: Any) -> None:
    _thread.requests = manager._ergtrace_requests


def _after_turn(*_: Any, **__: Any) -> None:
    _thread.requests = None
    steps.end()


def _before_batch(_io: Any, requests_in_batch: list[Any], *_: Any, **__: Any) -> None:
    if not _thread.requests:
        return
    # Only what the step will change is read now, while the GPU waits.
    suffix, batch = _thread.requests.suffix, list(requests_in_batch)
    contexts = [scheduled.state.position_offset for scheduled in batch]
    prefills = [s.state.position_offset < len(s.state.initial_tokens) for s in batch]
    rows = (
        (f"{scheduled.state.request_id}{suffix}", scheduled.query_length, context, prefill)
        for scheduled, context, prefill in zip(batch, contexts, prefills)
    )
    steps.begin_batch(rows, prefills)


def _after_cancelling(states: Any, _scheduler: Any) -> None:
    if states is not RAISED and _thread.requests:
        for state in states:
            _thread.requests.end(state.to_generation_output(), ok=False)


def _hook_the_loop(module: Any) -> None:
    manager = module.ContinuousBatchingManager
    ENGINE.hook(
        (manager, "_generation_loop_body", _before_turn, _after_turn),
        # Called once the step is launched. Without asynchronous batching, it waits for the GPU.
        (module.ContinuousBatchingIOs, "retrieve_device_outputs", steps.launched, None),
        (module.ContinuousBatchingAsyncIOs, "retrieve_device_outputs", steps.launched, None),
        # Asynchronous batching has a pair of these, and calls the same method.
        (module.ContinuousBatchingIOs, "prepare_batch_tensors", _before_batch, None),
        (module.Scheduler, "clear_cancelled_requests", None, _after_cancelling),
    )


def instrument(module: Any) -> None:
    """Waits for the first manager, so that a program without one gets no note on a mismatch."""
    hook_the_loop_once = functools.cache(lambda: _hook_the_loop(module))

    def after_init(result: Any, manager: Any, *_: Any, **__: Any) -> None:
        if result is not RAISED:
            with ENGINE.installing("continuous batching"), _installing:
                hook_the_loop_once()
                _hook_the_queues(manager)

    with ENGINE.installing("continuous batching"):
        ENGINE.hook((module.ContinuousBatchingManager, "__init__", None, after_init))
