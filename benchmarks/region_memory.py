"""The peak memory of reports and exports of many region instances. It needs no GPU.

python3 benchmarks/region_memory.py [--binary PATH] [--names N] [INSTANCES...]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
START_NS = 1000 * 10**9
STEP_NS = 100_000
READING_NS = 20_000_000
MARK_BEGIN, MARK_END, MARK_WORK, MARK_LAUNCH = 1, 2, 3, 4
ONE = 0x3FF0000000000000  # the bits of 1.0
COMMANDS = [
    "report --each step",
    "report --each step --format csv",
    "report --each step --format json",
    "report --by region",
    "report --by region --format json",  # from the cache
    "export --to sqlite -o out.sqlite",
    "export --to html -o out.html",
]


Mark = tuple[int, int, str, int]  # nanoseconds into its step, kind, name and value


def write_steps(
    folder: Path, steps: int, marks_of: Callable[[int], list[Mark]], ripple_mw: int
) -> None:
    """Each step has one kernel, whose correlation ID is the step's number plus 1."""
    with open(folder / "kernels.csv", "w") as kernels, open(folder / "marks.csv", "w") as marks:
        kernels.write("start_ns,end_ns,name,correlation,process,device,recorder\n")
        marks.write("t_ns,kind,region,venue,process,thread,name,value,recorder\n")
        for step in range(steps):
            t_ns = START_NS + step * STEP_NS
            kernels.write(f"{t_ns + 10_000},{t_ns + 60_000},k,{step + 1},0,0,0\n")
            for offset_ns, kind, name, value in marks_of(step):
                marks.write(f"{t_ns + offset_ns},{kind},0,0,0,1,{name},{value},0\n")
    with open(folder / "sensors.csv", "w") as sensors:
        sensors.write("sensor,channel,t_ns,value,recorder\n")
        for i in range(steps * STEP_NS // READING_NS + 2):
            milliwatts = 250_000 + i % 7 * ripple_mw
            sensors.write(f"gpu,buffered_mw,{START_NS + i * READING_NS},{milliwatts},0\n")


def write_tables(folder: Path, instances: int, names: int) -> None:
    """Each step launches one kernel, inside a region with one of `names` names."""

    def marks_of(step: int) -> list[Mark]:
        return [
            (0, MARK_BEGIN, "step", 0),
            (1000, MARK_WORK, "tokens", ONE),
            (2000, MARK_BEGIN, f"part{step % names}", 0),
            (3000, MARK_LAUNCH, "", step + 1),
            (4000, MARK_END, "", 0),
            (5000, MARK_END, "", 0),
        ]

    write_steps(folder, instances, marks_of, ripple_mw=100)


def write_facts(folder: Path, instances: int) -> None:
    end_ns = START_NS + instances * STEP_NS
    facts: list[dict[str, object]] = [
        {"fact": "recorder", "host": "node", "rank": -1, "command": "steps"},
        {"fact": "sensor", "id": "gpu", "label": "gpu0", "scope": "board", "limit_w": 700},
        {"fact": "process", "pid": 1, "name": "steps"},
        {"fact": "tracing", "on": True},
        {"fact": "device", "uuid": "gpu"},
        {"fact": "context", "open": True},
        {"fact": "exit", "t_ns": end_ns, "complete_until_ns": end_ns},
        {"fact": "end", "t_ns": end_ns},
    ]
    meta = {"recorders": [[{"t_ns": START_NS} | fact for fact in facts]]}
    (folder / "meta.json").write_text(json.dumps(meta))


def measure(words: list[str], folder: Path) -> tuple[float, float]:
    """Returns the seconds taken and the peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(
        words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=BUILD / "bin/ergtrace")
    parser.add_argument("--names", type=int, default=1, help="of the regions inside the steps")
    parser.add_argument("instances", type=int, nargs="*", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    binary = str(arguments.binary.resolve())
    for instances in arguments.instances:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "tables").mkdir()
            write_tables(folder / "tables", instances, arguments.names)
            write_facts(folder / "tables", instances)
            measure([binary, "import", "tables"], folder)
            for command in COMMANDS:
                seconds, peak_mb = measure([binary, *command.split()], folder)
                print(
                    f"{instances:10,} {command:34} {seconds:6.1f} s {peak_mb:5.0f} MB", flush=True
                )


if __name__ == "__main__":
    main()
