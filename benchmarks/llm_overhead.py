"""Measures the throughput that `record --llm` costs, on eager `generate` and on a graphed server.

Two processes of one program can differ in speed by as much as the cost, so each mode has several.
They take short turns in random order. Between its turns a process is stopped, with its recorder, so
it disturbs no other. Together they need about 60 GB on the GPU. The intervals need SciPy.

python3 benchmarks/llm_overhead.py [SECONDS FOR EACH WORKLOAD [stopped]]

With `stopped`, it measures plain `record` instead, once tracing has been started and stopped.
"""

import collections
import contextlib
import json
import math
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from scipy.stats import ttest_ind

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("ERGTRACE_BUILD", HERE.parent / "build")).resolve()
ERGTRACE = str(BUILD / "bin/ergtrace")
UNTRACED = ""
STOPPED = "--stopped"
PROCESSES = (  # a small cost needs more
    {UNTRACED: 10, STOPPED: 10}
    if sys.argv[2:] == ["stopped"]
    else {UNTRACED: 7, "--llm --regions-only": 8, "--llm": 3}
)
WARM_UP_TURNS = 2
MIN_ROUNDS = 5


class Worker:
    def __init__(self, mode: str, recording: Path) -> None:
        self.mode, self.recording = mode, recording
        self.requests = 0
        self.turns_s: list[float] = []
        record = [ERGTRACE, "record", "-q", *mode.split(), "-o", str(recording), "--"]
        self.process = subprocess.Popen(
            [*(record if mode else []), sys.executable, str(HERE / "llm_turns.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONHASHSEED": "0"},
            start_new_session=True,
        )

    def begin_turn(self, workload: str) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        print(workload, file=self.process.stdin, flush=True)

    def end_turn(self) -> None:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit("a worker ended early; its error is above")
        os.killpg(self.process.pid, signal.SIGSTOP)
        seconds, requests = line.split()
        self.turns_s.append(float(seconds))
        self.requests += int(requests)

    def trace_briefly(self, workload: str) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        subprocess.run([ERGTRACE, "control", "-q", self.recording, "start"], check=True)
        self.begin_turn(workload)
        self.end_turn()
        os.killpg(self.process.pid, signal.SIGCONT)
        subprocess.run([ERGTRACE, "control", "-q", self.recording, "stop"], check=True)
        os.killpg(self.process.pid, signal.SIGSTOP)

    def dismiss(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(ProcessLookupError, BrokenPipeError):
            os.killpg(self.process.pid, signal.SIGCONT)
            self.process.stdin.close()


def take_turns(workers: list[Worker], workload: str, seconds: float) -> None:
    for turn in range(WARM_UP_TURNS):  # all at once
        for worker in workers:
            worker.begin_turn(workload)
        for worker in workers:
            worker.end_turn()
        for worker in workers:
            if turn == 0 and worker.mode == STOPPED:
                worker.trace_briefly(workload)
    for worker in workers:
        worker.turns_s.clear()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline or len(workers[0].turns_s) < MIN_ROUNDS:
        for worker in random.sample(workers, len(workers)):
            worker.begin_turn(workload)
            worker.end_turn()


def describe(workers: list[Worker], workload: str) -> None:
    """From the mean turns, since a median would hide a cost that comes only now and then."""
    print(f"{workload}, {len(workers[0].turns_s)} rounds:")
    logs: dict[str, list[float]] = {mode: [] for mode in PROCESSES}
    for worker in workers:
        logs[worker.mode].append(math.log(mean(worker.turns_s)))
    for mode, own in logs.items():
        each = ", ".join(f"{1e3 * math.exp(log):.1f}" for log in own)
        print(f"  {mode or 'untraced'}: each process's mean turn is {each} ms")
        if mode != UNTRACED:
            slowdown = mean(own) - mean(logs[UNTRACED])
            bounds = ttest_ind(own, logs[UNTRACED], equal_var=False).confidence_interval()
            lost, low, high = (1 - math.exp(-log) for log in (slowdown, *bounds))
            print(f"    costs {lost:.1%} of throughput (95% interval {low:.1%} to {high:.1%})")
    sys.stdout.flush()


def check_recording(worker: Worker) -> None:
    """A mode that recorded nothing would cost nothing. Gaps are expected, from the stops."""
    command = [ERGTRACE, "report", str(worker.recording), "--by=region", "--format=json"]
    report = json.loads(subprocess.check_output(command))
    rows = [row for row in report["regions"] if row["path"] == "decode"]
    steps, launches = (sum(row[key] or 0 for row in rows) for key in ("calls", "launches"))
    print(f"{worker.mode} recorded {steps:,} decode steps, with {launches:,} launches")
    for note in report["notes"]:
        print(f"  note: {note['text']}")
    if worker.mode == STOPPED:
        return  # `control` has confirmed each start
    if not launches or report.get("serving", {}).get("requests") != worker.requests:
        sys.exit("the recording lacks launches or requests, so the figures above do not count")


def main() -> None:
    seconds = float(sys.argv[1]) if sys.argv[1:] else 60
    with tempfile.TemporaryDirectory() as scratch:
        workers: list[Worker] = []
        try:
            for number, mode in enumerate(collections.Counter(PROCESSES).elements()):
                workers.append(Worker(mode, Path(scratch) / f"{number}.erg"))
            for workload in ("generate", "server"):
                take_turns(workers, workload, seconds)
                describe(workers, workload)
        finally:
            for worker in workers:
                worker.dismiss()
            for worker in workers:
                worker.process.wait()
        for worker in {worker.mode: worker for worker in workers}.values():
            if worker.mode != UNTRACED:
                check_recording(worker)


if __name__ == "__main__":
    main()
