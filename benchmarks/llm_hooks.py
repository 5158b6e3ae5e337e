"""Measures what the hooks of `record --llm` add to a step of 64 requests. It needs only PyTorch.

The engines are empty stand-ins, so that their own time does not drown that of the hooks. A small
model may run between the steps, since hooks cost several times more once it has filled the caches.

ergtrace record -q -- python3 benchmarks/llm_hooks.py
"""

import time
import uuid
from collections.abc import Callable
from statistics import median
from types import SimpleNamespace as Object
from typing import Any

import torch
from ergtrace._llm import sglang_engine, transformers_batching, transformers_generate, vllm_engine

REQUESTS, STEPS, ROUNDS, REFERENCE_US = 64, 50, 21, 5000
IDS = [str(uuid.uuid4()) for _ in range(REQUESTS)]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Run = Callable[[], None]


class Model:
    layers = torch.nn.TransformerEncoderLayer(128, 4, 512, device=DEVICE)
    depth, spent_s = 0, 0.0

    @classmethod
    def run(cls) -> None:
        began = time.thread_time()
        for _ in range(cls.depth):
            cls.layers(torch.ones(8, 128, device=DEVICE))
        cls.spent_s += time.thread_time() - began


def nothing(*_: Any, **__: Any) -> None:
    pass


def class_with(*empty: str, **methods: Any) -> Any:
    return type("StandIn", (), dict.fromkeys(empty, nothing) | methods)


def generate(hooked: bool) -> Run:
    prompts = torch.ones(REQUESTS, 100, dtype=torch.long, device=DEVICE)
    is_done = torch.zeros(REQUESTS, dtype=torch.bool, device=DEVICE)
    criteria = class_with(__call__=lambda *_: is_done)
    config = Object(num_beams=1, num_return_sequences=1, use_cache=True)
    sequences = [prompts.new_ones(REQUESTS, 101 + i) for i in range(STEPS)]

    def sample(self: Any, _: Any, stopping_criteria: Any, **__: Any) -> Any:
        self._has_unfinished_sequences()
        for sequence in sequences:
            Model.run()
            stopping_criteria(sequence)
            self._has_unfinished_sequences()
        return sequence

    sample.__qualname__ = "GenerationMixin._sample"
    model = class_with(
        "_beam_search",
        "_assisted_decoding",
        _sample=sample,
        _has_unfinished_sequences=lambda _: True,
        config=Object(is_encoder_decoder=False),
        generate=lambda self: self._sample(
            prompts, stopping_criteria=criteria(), generation_config=config, attention_mask=prompts
        ),
    )
    if hooked:
        transformers_generate.instrument(
            Object(
                GenerationMixin=model,
                StoppingCriteriaList=criteria,
                _prepare_attention_mask=nothing,
            )
        )
    return model().generate  # type: ignore[no-any-return]


def repeated(step: Callable[[], object]) -> Run:
    def run() -> None:
        for _ in range(STEPS):
            Model.run()
            step()

    return run


def continuous_batching(hooked: bool) -> Run:
    states = [Object(request_id=i, position_offset=900, initial_tokens=[0]) for i in IDS]
    batch = [Object(state=state, query_length=1) for state in states]
    io, scheduler = class_with("prepare_batch_tensors", "retrieve_device_outputs"), class_with()
    scheduler.clear_cancelled_requests = lambda _: []
    manager = class_with(
        "__init__",
        model=None,
        input_queue=Object(put=nothing),
        output_router=Object(deliver=nothing, deliver_batch=nothing),
        _generation_loop_body=lambda _: (
            scheduler.clear_cancelled_requests(None),
            io.prepare_batch_tensors(None, batch),
            io.retrieve_device_outputs(None),
        ),
    )
    classes = {"ContinuousBatchingManager": manager, "ContinuousBatchingIOs": io}
    classes["ContinuousBatchingAsyncIOs"] = class_with("retrieve_device_outputs")
    if hooked:
        transformers_batching.instrument(Object(Scheduler=scheduler, **classes))
    return repeated(manager()._generation_loop_body)


def vllm(hooked: bool) -> Run:
    counts = [900] * REQUESTS
    output = Object(
        num_scheduled_tokens=dict.fromkeys(IDS, 1),
        scheduled_spec_decode_tokens={},
        scheduled_new_reqs=[],
        scheduled_cached_reqs=Object(
            req_ids=IDS, num_computed_tokens=counts, num_output_tokens=counts
        ),
    )
    worker = class_with("execute_model", "sample_tokens")()
    if hooked:
        vllm_engine.instrument_worker(Object(WorkerWrapperBase=type(worker)))
    return repeated(lambda: worker.execute_model(output) or worker.sample_tokens(None))


def sglang(hooked: bool) -> Run:
    batch = Object(
        reqs=[Object(rid=i, finished_reason=None) for i in IDS],
        forward_mode=Object(is_extend=lambda: False, is_decode=lambda: True),
        spec_algorithm=Object(is_none=lambda: True),
        seq_lens_cpu=torch.full((REQUESTS,), 900),
    )
    both = class_with("run_batch", "_add_request_to_queue", "send_abort_output", "stream_output")()
    if hooked:
        sglang_engine.instrument(Object(Scheduler=type(both), SchedulerOutputStreamer=type(both)))
    return repeated(lambda: both.run_batch(batch) or both.stream_output(batch.reqs))


def step_us(run: Run) -> float:
    began, Model.spent_s = time.thread_time(), 0
    run()
    return 1e6 * (time.thread_time() - began - Model.spent_s) / STEPS


engines = (generate, continuous_batching, vllm, sglang)
runs = {engine.__name__: (engine(False), engine(True)) for engine in engines}
for caches, depth in (("warm", 0), ("cold", 4)):
    Model.depth = depth
    print(f"with {caches} caches:")
    for name, (plain, with_hooks) in runs.items():
        added_us = median(step_us(with_hooks) - step_us(plain) for _ in range(ROUNDS))
        print(f"  {name}: {added_us:.0f} us, {added_us / REFERENCE_US:.1%} of a 5 ms step")
