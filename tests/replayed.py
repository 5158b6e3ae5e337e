"""Generated recordings of a graph that repeats, with or without the bursts of `record --replay`."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest
from generated import Recorder, to_ns

IDLE_W = 100
BURST_S = 0.018
FLUSH_S, FLUSH_J = 30e-6, 12e-3
RESTORE_S, RESTORE_J = 40e-6, 10e-3


@dataclass(frozen=True)
class Kernel:
    """A launch of the graph. Joules are above idle. `hot` and `cold` are its seconds and joules in
    bursts; without `hot`, it is the same there as in the program."""

    name: str
    seconds: float
    joules: float
    hot: tuple[float, float] | None = None
    cold: tuple[float, float] | None = None
    blocks: int = 264
    restored_bytes: int = 0
    replayed: bool = True


STEP = (
    Kernel("streams_weights", 400e-6, 0.200, hot=(200e-6, 0.080), cold=(400e-6, 0.200)),
    Kernel("half_cached", 300e-6, 0.075, hot=(200e-6, 0.040), cold=(400e-6, 0.110)),
    Kernel("cached", 200e-6, 0.020, hot=(200e-6, 0.020), cold=(350e-6, 0.090)),
    Kernel("in_place", 100e-6, 0.030, restored_bytes=1 << 20),
)


class Run:
    """`joules` has each kernel's true energy so far, and that of "[replay]"."""

    def __init__(self, step=STEP, replay=True, gpu=None, **fields):
        self.step, self.node = step, Recorder(replay=replay, **fields)
        self.gpu = self.node.gpu(0, watts=IDLE_W, **gpu or {})
        self.app = self.node.process(self.gpu)
        self.joules, self.held_s, self.random = Counter(), 0, random.Random(1)
        self.app.sleep(0.4)

    def run_steps(self, count, in_graph=True, factor=1):
        for _ in range(count):
            for k in self.step:
                watts = IDLE_W + factor * k.joules / k.seconds
                self.app.launch(k.name, k.seconds, watts, blocks=k.blocks, in_graph=in_graph)
                self.joules[k.name] += watts * k.seconds

    def spend(self, seconds, joules=0):
        self.held_s += seconds
        self.joules["[replay]"] += IDLE_W * seconds + joules

    def rest(self):
        seconds = round(self.random.uniform(0.005, 0.03), 6)
        self.app.sleep(seconds)
        self.spend(seconds)

    def burst(self, name, launch, flushed, restored_bytes, **fields):
        each_s = launch[0] + FLUSH_S * flushed + RESTORE_S * bool(restored_bytes)
        each_j = launch[1] + FLUSH_J * flushed + RESTORE_J * bool(restored_bytes)
        repeats = int(BURST_S / each_s)
        fields |= {"flushed": flushed, "restored_bytes": restored_bytes}
        self.app.burst(name, repeats, each_s, each_j, kernel_ns=to_ns(launch[0]), **fields)
        self.spend(repeats * each_s, repeats * each_j)
        self.rest()

    def hold(self, target, baselines=True, **fields):
        kernel = self.step[target]
        fields = {
            "target": target,
            "usual_ns": to_ns(kernel.seconds),
            "blocks": kernel.blocks,
        } | fields
        hot = kernel.hot or (kernel.seconds, kernel.joules)
        with self.app.hold():
            self.app.launch("hash", 0.004, IDLE_W + 250, kind="replay")
            self.spend(0.004, 1)
            self.rest()
            for flushed, launch in ((False, hot), (True, kernel.cold)):
                if launch:
                    self.burst(kernel.name, launch, flushed, kernel.restored_bytes, **fields)
                if launch and baselines and (flushed or kernel.restored_bytes):
                    self.burst("", (0, 0), flushed, kernel.restored_bytes)

    def run(self, rounds=4, **options):
        """A steady start, and then `rounds` holds for each kernel."""
        self.run_steps(1000)
        for target in [i for i, k in enumerate(self.step) if k.replayed] * rounds:
            if self.node.facts[0]["replay"]:
                self.hold(target, **options)
            self.run_steps(60)
        self.run_steps(500)
        self.app.sleep(0.4)
        return self


def notes(report):
    return {note["code"]: note["text"] for note in report.data["notes"]}


def assert_true_energies(report, run, basis, names=None, rel=0.03):
    for name in names or {kernel.name for kernel in run.step}:
        row = report[name]
        assert (row["basis"], row["joules"]) == (basis, pytest.approx(run.joules[name], rel=rel))
        assert row["joules_low"] <= run.joules[name] <= row["joules_high"]
        assert row["joules_high"] - row["joules_low"] < 0.3 * row["joules"]


def assert_intervals_hold(report, run):
    for kernel in run.step:
        row = report[kernel.name]
        assert row["joules_low"] <= run.joules[kernel.name] <= row["joules_high"], row
