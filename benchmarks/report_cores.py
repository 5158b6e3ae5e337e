"""How much faster `report` fits several GPUs on more cores. It needs no GPU, but an idle machine.

python3 benchmarks/report_cores.py [CORES]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BUILD = Path(os.environ.get("ERGTRACE_BUILD", Path(__file__).resolve().parent.parent / "build"))
# GPUs, seconds, and the shortest kernel's microseconds.
CASES = ((2, 120, 200), (8, 60, 200), (2, 60, 4), (4, 40, 4), (2, 240, 4))
ROUNDS = 3


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    output: bytes


def report(folder: Path, cores: list[int]) -> Run:
    (folder / "fit.cache").unlink(missing_ok=True)
    os.sched_setaffinity(0, cores)
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        command = [str(BUILD / "bin/ergtrace"), "report", str(folder), "--format", "json"]
        process = subprocess.Popen(command, stdout=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        assert process.returncode == 0
        output.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def main() -> None:
    os.environ.pop("ERGTRACE_THREADS", None)
    allowed = sorted(os.sched_getaffinity(0))
    cores = allowed[: int(sys.argv[1]) if sys.argv[1:] else 2]
    print(f"GPUs    run  launches/s each          1 core {len(cores):9} cores  speed-up")
    for gpus, seconds, kernel_us in CASES:
        with tempfile.TemporaryDirectory() as name:
            words = map(str, (BUILD / "benchmarks/cluster", 1, gpus, seconds, name, kernel_us))
            subprocess.run(list(words), check=True)
            pairs = [
                (report(Path(name), cores[:1]), report(Path(name), cores)) for _ in range(ROUNDS)
            ]
        assert len({run.output for pair in pairs for run in pair}) == 1, "the results differ"
        one, many = (min(runs) for runs in zip(*pairs, strict=True))
        calls = sum(row["calls"] or 0 for row in json.loads(one.output)["kernels"])
        print(f"{gpus:4} {seconds:4} s {calls / gpus / seconds:16,.0f}", end=" ")
        for run in one, many:
            print(f" {run.seconds:5.2f} s {run.peak_mb:3.0f} MB", end=" ")
        print(f"{one.seconds / many.seconds:9.2f}", flush=True)


if __name__ == "__main__":
    main()
