"""Compares `measure()` and `do_bench` with long runs, as the board's energy counter gives those.

    measure_targets.py FOLDER [--fake]

It prints results as they come, and writes results.json and blocks.csv into the folder.
With --fake, it runs briefly on the fake driver, which tests this script itself.
"""

import csv
import ctypes
import itertools
import json
import math
import sys
import time
from pathlib import Path

import ergtrace
from ergtrace import _measure_blocks, _measure_gpus

FOLDER = Path(sys.argv[1])
FAKE = "--fake" in sys.argv
LONG_S, SETTLE_S, CONFIG_S, BLOCKS, RUNS = (0.5, 0, 0.5, 1, 1) if FAKE else (10, 0.5, 3, 10, 10)
MIN_APART, APART, MAX_APART = 1.035, 1.046, 1.055  # ratios of the configurations' energies
MAX_LONG_RUNS = 3 if FAKE else 7
blocks, phase = [], "start"


def log_blocks():
    """Also do_bench's turns, which no public interface shows."""
    begin, end = _measure_blocks.Block.__init__, _measure_blocks.Block.end

    def on_begin(block, session, rested):
        begin(block, session, rested)
        block.began_rested = rested

    def on_end(block, t_ns, rested):
        end(block, t_ns, rested)
        blocks.append((phase, block.begin_ns, block.end_ns, int(block.began_rested), int(rested)))

    _measure_blocks.Block.__init__, _measure_blocks.Block.end = on_begin, on_end


def fake_workloads():
    import fake_gpu

    fake_gpu.use_device()
    return (
        {"steady": fake_gpu.kernel(300, 0.001)},
        {f"{watts} W": fake_gpu.kernel(watts, 0.001) for watts in (300, 320, 340, 500)},
        fake_gpu.driver.cuCtxSynchronize,
    )


def real_workloads():
    import torch
    from measure_kernels import iterate, silu

    x = torch.rand(2**27, device="cuda")
    y = torch.empty_like(x)
    a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    b = torch.empty_like(a)

    def configuration(block, warps, programs):
        def launch():
            silu[(programs,)](x, y, x.numel(), BLOCK=block, num_warps=warps)

        return f"BLOCK={block} warps={warps} programs={programs}", launch

    # All compute the same. With fewer elements in flight, the GPU draws less, but for longer.
    shapes = itertools.cycle([(512, 2), (1024, 4), (2048, 8)])
    configurations = dict(
        configuration(block, warps, round(100_000 * 1.08**step / block))
        for step, (block, warps) in zip(range(24), shapes, strict=False)
    )
    workloads = {
        "memory": lambda: torch.mul(x, 1.5, out=y),
        "compute": lambda: iterate[(x.numel() // 1024,)](x, y, 500, BLOCK=1024),
        "matmul": lambda: torch.mm(a, a, out=b),  # at the power limit
    }
    return workloads, configurations, torch.cuda.synchronize


class Counter:
    """NVML's energy counter, read without ergtrace."""

    def __init__(self):
        ((uuid, _),) = _measure_gpus.contexts()
        self.nvml, self.device = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
        assert self.nvml.nvmlInit_v2() == 0
        for index in range(16):
            self.nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(self.device))
            text = ctypes.create_string_buffer(96)
            self.nvml.nvmlDeviceGetUUID(self.device, text, len(text))
            if text.value.decode() == uuid:
                return
        raise LookupError(uuid)

    def read_j(self):
        millijoules = ctypes.c_uint64()
        status = self.nvml.nvmlDeviceGetTotalEnergyConsumption(
            self.device, ctypes.byref(millijoules)
        )
        assert status == 0
        return millijoules.value / 1e3

    def next_step(self):
        """The time and value of its next update, which comes every 100 ms."""
        first_j = self.read_j()
        while (joules := self.read_j()) == first_j:
            time.sleep(0.001)
        return time.monotonic(), joules


def repeat(function, calls):
    for _ in range(calls):
        function()


def long_run(function, seconds):
    """Joules and seconds for one call.

    The GPU rests around the run, so that the counter's lag drops out. That rest is subtracted at
    the power just before.
    """
    function()
    synchronize()
    began = time.monotonic()
    repeat(function, 50)
    synchronize()
    call_s = (time.monotonic() - began) / 50
    repeat(function, round(SETTLE_S / call_s))
    synchronize()
    time.sleep(0.25)
    rest_s, rest_j = counter.next_step()
    time.sleep(0.35)
    first_s, first_j = counter.next_step()
    calls, began = round(seconds / call_s), time.monotonic()
    repeat(function, calls)
    synchronize()
    busy_s = time.monotonic() - began
    time.sleep(0.2)
    last_s, last_j = counter.next_step()
    idle_w = (first_j - rest_j) / (first_s - rest_s)
    return (last_j - first_j - idle_w * (last_s - first_s - busy_s)) / calls, busy_s / calls


def check_blocks(name, function):
    global phase
    phase = name
    true_j, call_s = long_run(function, LONG_S)
    calls, errors, noted = round(0.2 / call_s), [], []
    for _ in range(BLOCKS):
        repeat(function, calls // 4)  # the tail of this must stay out
        with ergtrace.measure(name) as m:
            repeat(function, calls)
        errors.append(m.joules / calls / true_j - 1)
        noted.append(any("power limit" in note for note in m.notes))
    print(m, f"long run: {true_j * calls:.2f} J", sep="\n")
    print("errors:", *(f"{error:+.1%}" for error in errors), flush=True)
    return {
        "errors": errors,
        "errors_without_rests": check_blocks_without_rests(function, calls, true_j),
        "noted": noted,
        "calls": calls,
        "call_joules": true_j,
    }


def check_blocks_without_rests(function, calls, true_j):
    """Cuts the blocks out of a longer run, in which the power limit has taken hold."""
    global phase
    phase = "no rests"
    repeat(function, 5 * calls)
    measurements = []
    for _ in range(BLOCKS):
        with ergtrace.measure(rest=False) as m:
            repeat(function, calls)
        measurements.append(m)
    errors = [m.joules / calls / true_j - 1 for m in measurements]
    print("errors without rests:", *(f"{error:+.1%}" for error in errors), flush=True)
    return errors


def ratios(names, joules):
    return [joules[b] / joules[a] for a, b in itertools.pairwise(names)]


def best_three(joules):
    """The three whose energies rise most nearly by APART."""
    return min(
        itertools.combinations(sorted(joules, key=joules.get), 3),
        key=lambda names: max(abs(math.log(ratio / APART)) for ratio in ratios(names, joules)),
    )


def find_three(configurations):
    """Their true joules, from the least. do_bench only proposes them, and long runs decide."""
    guess_j = {x.name: x.joules for x in ergtrace.do_bench(configurations, seconds=0.1)}
    print(*(f"{1e3 * joules:7.1f} mJ  {name}" for name, joules in guess_j.items()), sep="\n")
    true_j = {}
    while len(true_j) < MAX_LONG_RUNS:
        untried = [name for name in best_three(guess_j | true_j) if name not in true_j]
        if not untried:
            break
        name = untried[0]
        true_j[name] = long_run(configurations[name], CONFIG_S)[0]
        print(f"long run: {1e3 * true_j[name]:7.1f} mJ  {name}", flush=True)
        if len(true_j) >= 3 and all(
            MIN_APART < ratio < MAX_APART for ratio in ratios(best_three(true_j), true_j)
        ):
            break
    return {name: true_j[name] for name in best_three(true_j)}


def check_ranking(configurations):
    global phase
    phase = "configurations"
    true_j = find_three(configurations)
    functions = {name: configurations[name] for name in true_j}
    print("apart by", *(f"{ratio - 1:.1%}" for ratio in ratios(true_j, true_j)), flush=True)
    runs = []
    for number in range(RUNS):
        phase = f"ranking {number}"
        names = list(functions)[number % 3 :] + list(functions)[: number % 3]
        began = time.monotonic()
        ranking = ergtrace.do_bench({name: functions[name] for name in names})
        seconds = time.monotonic() - began
        joules = {benchmark.name: benchmark.joules for benchmark in ranking}
        runs.append({"seconds": seconds, "joules": joules, "verdict": ranking.verdict})
        print(
            f"{seconds:.2f} s",
            "in order," if list(joules) == list(true_j) else "MISRANKED,",
            "errors:",
            *(f"{joules[name] / true_j[name] - 1:+.1%}" for name in true_j),
        )
        print(" ", ranking.verdict, flush=True)
    print(ranking)
    return {"true_joules": true_j, "runs": runs}


log_blocks()
workloads, configurations, synchronize = fake_workloads() if FAKE else real_workloads()
counter = Counter()
results = {}
try:
    results["blocks"] = {name: check_blocks(name, function) for name, function in workloads.items()}
    results["ranking"] = check_ranking(configurations)
finally:
    (FOLDER / "results.json").write_text(json.dumps(results, indent=1))
    with (FOLDER / "blocks.csv").open("w") as file:
        csv.writer(file).writerows(
            [("phase", "start_ns", "end_ns", "start_rested", "end_rested"), *blocks]
        )
