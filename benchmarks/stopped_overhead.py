"""Measures what a launch costs while tracing is stopped, on a real GPU.

Several processes of each configuration take short turns in random order, so that neither drift nor
one process's layout in memory favours a configuration. The second untraced one shows the noise.

python3 benchmarks/stopped_overhead.py [PROCESSES [TURNS]]
"""

import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median, stdev

from overhead import BUILD, ERGTRACE, UNTRACED

PROGRAM = str(BUILD / "benchmarks/launch_turns")
KINDS = {"eager": 1500, "graph": 600, "rebuilt": 600}
# The flags of record, or None; whether to stop tracing; the environment.
WAYS: dict[str, tuple[list[str] | None, bool, dict[str, str]]] = {
    UNTRACED: (None, False, {}),
    "untraced again": (None, False, {}),
    "before the first start": (["--stopped"], False, {}),
    "after a stop": ([], True, {}),
    "after a stop, CUPTI kept": ([], True, {"ERGTRACE_KEEP_CUPTI": "1"}),
    "tracing": ([], False, {}),
}
COSTLY = list(WAYS)[-2:]  # so that two processes of each are enough


def ask(process: "subprocess.Popen[str]", kind: str) -> float:
    assert process.stdin
    assert process.stdout
    print(kind, KINDS[kind], file=process.stdin, flush=True)
    return float(process.stdout.readline())


def start(way: str, folder: Path) -> "subprocess.Popen[str]":
    flags, stops, variables = WAYS[way]
    prefix = [] if flags is None else [ERGTRACE, "record", "-q", *flags, "-o", str(folder), "--"]
    process = subprocess.Popen(
        [*prefix, PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | variables,
    )
    for kind in KINDS:
        ask(process, kind)
    if stops:
        subprocess.run([ERGTRACE, "control", "-q", folder, "stop"], check=True)
    ask(process, "eager")
    return process


def summarise(kind: str, by_way: dict[str, list[float]]) -> None:
    """Takes the median time of each process. Whole processes run in a fast or a slow mode."""
    print(f"{kind}: mean of the processes, its standard error, and their fastest third")
    means = {way: mean(times) for way, times in by_way.items()}
    fastest = {way: mean(sorted(times)[: -(-len(times) // 3)]) for way, times in by_way.items()}
    for way, times in by_way.items():
        print(
            f"  {way:25} {means[way]:5.2f} us {means[way] / means[UNTRACED] - 1:+7.1%} "
            f"+- {stdev(times) / len(times) ** 0.5 / means[UNTRACED]:.1%}   "
            f"{fastest[way]:5.2f} us {fastest[way] / fastest[UNTRACED] - 1:+7.1%}"
        )


def main() -> None:
    copies = int(sys.argv[1]) if sys.argv[1:] else 12
    turns = int(sys.argv[2]) if sys.argv[2:] else 15
    subprocess.run(
        ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True
    )
    ways = [way for copy in range(copies) for way in WAYS if copy < 2 or way not in COSTLY]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(8) as pool:
        folders = [Path(scratch) / f"{number}.erg" for number in range(len(ways))]
        processes = list(pool.map(start, ways, folders))
        for kind in KINDS:
            times: list[list[float]] = [[] for _ in ways]
            for _ in range(turns):
                for index in random.sample(range(len(ways)), len(ways)):
                    times[index].append(ask(processes[index], kind))
            medians = list(zip(ways, map(median, times), strict=True))
            summarise(kind, {way: [us for own, us in medians if own == way] for way in WAYS})
        list(pool.map(subprocess.Popen.communicate, processes))


if __name__ == "__main__":
    main()
