"""vLLM's V1 engine. The workers mark the steps, and the scheduler begins and ends the requests.

They may be different processes. vLLM adds a random suffix to each request's ID, so it is unique.
"""

from __future__ import annotations

from typing import Any

from .. import request_begin, request_end
from . import steps
from .hooks import Engine

ENGINE = Engine("vllm", (0, 32), (0, 36))


def _before_execute(_worker: Any, scheduler_output: Any, *_: Any, **__: Any) -> None:
    steps.end()
    scheduled = scheduler_output.num_scheduled_tokens
    drafts = scheduler_output.scheduled_spec_decode_tokens
    rows = [
        (new.req_id, scheduled[new.req_id], new.num_computed_tokens, True)
        for new in scheduler_output.scheduled_new_reqs
    ]
    old = scheduler_output.scheduled_cached_reqs
    for request, context, outputs in zip(
        old.req_ids, old.num_computed_tokens, old.num_output_tokens
    ):
        tokens = scheduled[request]
        # After a preemption, a request that has output is prefilled again.
        prefill = not outputs or (tokens > 1 and tokens > 1 + len(drafts.get(request, ())))
        rows.append((request, tokens, context, prefill))
    steps.begin_batch(rows, [row[3] for row in rows])


def _after_execute(output: Any, *_: Any, **__: Any) -> None:
    steps.launched()
    if output is not None:  # otherwise sample_tokens follows, and completes the step
        steps.end()


def instrument_worker(module: Any) -> None:
    """Every executor and platform goes through the wrapper class, but the warm-up does not."""

    def sample_tokens(wrapper: Any, *arguments: Any, **keywords: Any) -> Any:
        return wrapper.worker.sample_tokens(*arguments, **keywords)

    with ENGINE.installing("the worker"):
        wrapper = module.WorkerWrapperBase
        ENGINE.hook((wrapper, "execute_model", _before_execute, _after_execute))
        # The class has no such method of its own. Its __getattr__ forwards the call.
        sample = getattr(wrapper, "sample_tokens", sample_tokens)
        wrapper.sample_tokens = ENGINE.wrap(sample, after=steps.end)


def _before_add(scheduler: Any, request: Any, *_: Any, **__: Any) -> None:
    if request.request_id not in scheduler.requests:  # streamed input comes in several parts
        request_begin(request.request_id)


def _before_free(_scheduler: Any, request: Any, *_: Any, **__: Any) -> None:
    status = request.status.name
    # The front end looks for stop strings, and aborts the request when it finds one.
    stopped = status == "FINISHED_ABORTED" and getattr(request.sampling_params, "stop", None)
    request_end(
        request.request_id,
        input_tokens=request.num_prompt_tokens,
        output_tokens=request.num_output_tokens,
        ok=bool(stopped)
        or status not in ("FINISHED_ABORTED", "FINISHED_ERROR", "FINISHED_IGNORED"),
    )


def instrument_scheduler(module: Any) -> None:
    with ENGINE.installing("the scheduler"):
        ENGINE.hook(
            (module.Scheduler, "add_request", _before_add, None),
            (module.Scheduler, "_free_request", _before_free, None),
        )
