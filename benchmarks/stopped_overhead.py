"""Measures the throughput of launches while tracing is stopped, on a real GPU.

Processes of one program differ in speed by more than the cost, so each mode has many, in batches.
A batch's processes take turns in random order. Between its turns a process is suspended, with its
recorder, so each bears its own recorder's cost and no other's. The intervals need SciPy.

python3 benchmarks/stopped_overhead.py [SECONDS]
"""

import collections
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from overhead import BUILD, ERGTRACE, UNTRACED
from scipy.stats import ttest_ind

PROGRAM = str(BUILD / "benchmarks/launch_turns")
LAUNCHES = {"eager": 4000, "graph": 2000, "rebuilt": 2000}
# What runs in a traced stretch at the start: None for no such stretch.
Mode = collections.namedtuple("Mode", "processes flags traced")
MODES = {
    UNTRACED: Mode(8, None, None),
    "before the first start": Mode(8, ["--stopped"], None),
    "after a stop": Mode(8, ["--stopped"], "eager"),
    "after tracing a graph": Mode(1, ["--stopped"], "graph"),
    "tracing": Mode(1, [], None),
}
TURNS = 10
CATCH_UP_S = 0.02  # for a recorder that was suspended


class Worker:
    def __init__(self, name: str, recording: Path) -> None:
        mode = MODES[name]
        self.name = name
        self.turns_us: dict[str, list[float]] = {kind: [] for kind in LAUNCHES}
        record = [ERGTRACE, "record", "-q", *(mode.flags or []), "-o", str(recording), "--"]
        self.process = subprocess.Popen(
            [*([] if mode.flags is None else record), PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        for kind in LAUNCHES:
            self.launch(kind, 100)
        if mode.traced:
            subprocess.run([ERGTRACE, "control", "-q", recording, "start"], check=True)
            self.launch(mode.traced, 100)
            subprocess.run([ERGTRACE, "control", "-q", recording, "stop"], check=True)
        self.launch("eager", 100)
        os.killpg(self.process.pid, signal.SIGSTOP)

    def launch(self, kind: str, count: int) -> float:
        assert self.process.stdout
        print(kind, count, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())

    def take_turn(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        time.sleep(CATCH_UP_S)
        for kind, count in LAUNCHES.items():
            self.turns_us[kind].append(self.launch(kind, count))
        os.killpg(self.process.pid, signal.SIGSTOP)

    def dismiss(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        self.process.communicate()


def run_batch() -> list[Worker]:
    names = [name for name, mode in MODES.items() for _ in range(mode.processes)]
    random.shuffle(names)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(8) as pool:
        folders = [Path(scratch) / f"{number}.erg" for number in range(len(names))]
        workers = list(pool.map(Worker, names, folders))
        for _ in range(TURNS):
            for worker in random.sample(workers, len(workers)):
                worker.take_turn()
        list(pool.map(Worker.dismiss, workers))
    return workers


def describe(workers: list[Worker], kind: str) -> None:
    """From the mean turns, since a median would hide a cost that comes only now and then."""
    times_us = {
        name: [mean(worker.turns_us[kind]) for worker in workers if worker.name == name]
        for name in MODES
    }
    untraced = times_us.pop(UNTRACED)
    base_us = mean(untraced)
    print(f"{kind}: {base_us:.2f} us untraced, in {len(untraced)} processes")
    for name, own in times_us.items():
        low, high = ttest_ind(own, untraced, equal_var=False).confidence_interval()
        print(
            f"  {name:25} {mean(own) / base_us - 1:+7.1%} "
            f"(95% interval {low / base_us:+.1%} to {high / base_us:+.1%})"
        )


def main() -> None:
    deadline = time.monotonic() + (float(sys.argv[1]) if sys.argv[1:] else 180)
    subprocess.run(
        ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True
    )
    workers = run_batch() + run_batch()
    while time.monotonic() < deadline:
        workers += run_batch()
    for kind in LAUNCHES:
        describe(workers, kind)


if __name__ == "__main__":
    main()
