"""SGLang. Each GPU has a scheduler process, which launches a step in `run_batch`.

With overlap scheduling, `run_batch` returns before the GPU is done, and the requests learn of their
tokens one step later. So lengths come from the batch, where it has them on the host.
"""

from __future__ import annotations

import sys
from typing import Any

from .. import request_begin, request_end
from . import steps
from .hooks import Engine

ENGINE = Engine("sglang", (1, 0), (1, 0))
SCHEDULER_MODULE = "sglang.srt.managers.scheduler"


def _owns_requests() -> bool:
    """The schedulers of a parallel group all see each request. One of them talks to the client."""
    return bool(sys.modules[SCHEDULER_MODULE].is_scheduler_io_rank())


def _rows(batch: Any) -> list[steps.Row]:
    if batch.forward_mode.is_extend():  # a mixed batch extends its decoding requests by one token
        return [
            (request.rid, tokens, context, tokens > 1 or context < len(request.origin_input_ids))
            for request, tokens, context in zip(batch.reqs, batch.extend_lens, batch.prefix_lens)
        ]
    if not batch.forward_mode.is_decode():
        return []
    if batch.spec_algorithm.is_none():
        lengths = batch.seq_lens_cpu.tolist()
        return [(request.rid, 1, length - 1, False) for request, length in zip(batch.reqs, lengths)]
    tokens = sys.modules[SCHEDULER_MODULE].get_spec().speculative_num_draft_tokens
    return [(request.rid, tokens, request.seqlen - 1, False) for request in batch.reqs]


def _before_batch(_scheduler: Any, batch: Any, *_: Any, **__: Any) -> None:
    rows = _rows(batch)
    steps.begin_batch(rows, [row[3] for row in rows])


def _before_queueing(_scheduler: Any, req: Any, is_retracted: bool = False, **_: Any) -> None:
    if not is_retracted and _owns_requests():
        request_begin(req.rid)


def _end_request(request: Any, ok: bool) -> None:
    if _owns_requests():
        request_end(
            request.rid,
            input_tokens=len(request.origin_input_ids),
            output_tokens=len(request.output_ids_through_stop),
            ok=ok,
        )


def _before_output(_streamer: Any, reqs: list[Any], *_: Any, **__: Any) -> None:
    for request in reqs:
        reason = request.finished_reason
        if reason is not None and not request.finished_output and not request.defer_output:
            _end_request(request, ok=type(reason).__name__ != "FINISH_ABORT")


def _before_abort(_scheduler: Any, _message: Any, req: Any) -> None:
    _end_request(req, ok=False)


def instrument(module: Any) -> None:
    with ENGINE.installing("the scheduler"):
        ENGINE.hook(
            (module.Scheduler, "run_batch", _before_batch, steps.end),
            (module.Scheduler, "_add_request_to_queue", _before_queueing, None),
            (module.Scheduler, "send_abort_output", _before_abort, None),
            (module.SchedulerOutputStreamer, "stream_output", _before_output, None),
        )
