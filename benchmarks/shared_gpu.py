"""How well a GPU's energy is divided between a hot job and a light one, by four methods.

    python3 benchmarks/shared_gpu.py record FOLDER      # needs an NVIDIA GPU; takes four minutes
    python3 benchmarks/shared_gpu.py score FOLDER

Each job does fixed work, first alone and then beside the other. The reference is its energy above
idle when alone, from NVML's energy counter, so it owes nothing to ergtrace. The methods are:

  by job        `ergtrace report --by job` over both recordings
  vs its own    the same, against what `report --by job` gives the job alone
  monitor       the estimate of `ergtrace monitor`, which traces nothing
  utilisation   the energy above idle, split by NVML's SM utilisation of each process
  board         all that the board spent above idle while the job worked
"""

import argparse
import bisect
import ctypes
import json
import math
import os
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("ERGTRACE_BUILD", "build")).resolve()
ERGTRACE = BUILD / "bin/ergtrace"
TORCH_KINDS = ("train", "decode")
START_UP_S = 2.2  # for a context, and then some rest
TORCH_START_UP_S = 20.0
MARGIN_NS = 300_000_000  # around the work, for the counter's lag
SPLIT_NS = 1_000_000_000  # a split by utilisation is made this often

Json = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """The arguments of shared_gpu_job.cu, or of shared_gpu_torch.py."""

    kernel: str
    size: int
    launches: int
    burst: int = 0
    pause_ms: float = 0
    delay_s: float = 0
    traced: bool = True


def cases() -> dict[str, list[Job]]:
    """A job's reference is the first case in which it runs alone."""
    hot, faint = Job("hot", 384, 16000), Job("faint", 100000, 14000)
    long_hot, long_faint = Job("hot", 6144, 4000), Job("faint", 2000000, 3000)
    hot_gaps, faint_gaps = Job("hot", 384, 8000, 50, 10), Job("faint", 100000, 7000, 44, 10)
    train, decode = Job("train", 65536, 900), Job("decode", 16, 5000)
    return {
        "hot": [hot],
        "faint": [faint],
        "together": [hot, faint],
        "staggered": [hot, replace(faint, delay_s=1.5)],
        "gaps-hot": [hot_gaps],
        "gaps-faint": [faint_gaps],
        "gaps-together": [hot_gaps, faint_gaps],
        "gaps-staggered": [replace(hot_gaps, delay_s=1.5), faint_gaps],
        "long-hot": [replace(long_hot, delay_s=3)],
        "long-faint": [long_faint],
        "long-staggered": [replace(long_hot, delay_s=3), replace(long_faint, delay_s=10)],
        "torch-train": [train],
        "torch-decode": [decode],
        "torch-together": [train, decode],
        "brief-and-long": [replace(hot, delay_s=1), long_faint],
        "stranger": [hot_gaps, faint_gaps, Job("light", 90000, 5000, 50, 15, 1, traced=False)],
    }


class UtilizationSample(ctypes.Structure):
    _fields_ = [
        ("pid", ctypes.c_uint),
        ("timeStamp", ctypes.c_ulonglong),
        *((name, ctypes.c_uint) for name in ("smUtil", "memUtil", "encUtil", "decUtil")),
    ]


def as_dicts(array: ctypes.Array[Any], count: int) -> list[dict[str, int]]:
    return [{field[0]: getattr(x, field[0]) for field in x._fields_} for x in array[:count]]


def log_nvml(path: Path, stop: threading.Event) -> None:
    """Writes what NVML says about the first GPU and its processes, ten times a second."""
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    device = ctypes.c_void_p()
    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
    seen_us = 0
    with path.open("w") as file:
        while not stop.wait(0.1):
            line: dict[str, object] = {"t_ns": time.monotonic_ns()}
            energy, power = ctypes.c_ulonglong(), ctypes.c_uint()
            nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(energy))
            nvml.nvmlDeviceGetPowerUsage(device, ctypes.byref(power))
            line |= {"energy_mj": energy.value, "power_mw": power.value}

            if hasattr(nvml, "nvmlDeviceGetProcessUtilization"):
                samples, count = (UtilizationSample * 1024)(), ctypes.c_uint(1024)
                status = nvml.nvmlDeviceGetProcessUtilization(
                    device, samples, ctypes.byref(count), ctypes.c_ulonglong(seen_us)
                )
                found = as_dicts(samples, 0 if status else count.value)
                line["samples"] = found
                seen_us = max([seen_us, *(x["timeStamp"] for x in found)])
            print(json.dumps(line), file=file, flush=True)


def command_of(job: Job, start_ns: int, folder: Path) -> list[str]:
    program = [str(BUILD / "benchmarks/shared_gpu_job")]
    if job.kernel in TORCH_KINDS:
        program = [sys.executable, str(Path(__file__).with_name("shared_gpu_torch.py"))]
    program += map(str, (job.kernel, job.size, job.launches, job.burst, job.pause_ms, start_ns))
    # The shell prints the PID that the job then has.
    program = ["sh", "-c", 'echo $$; exec "$@"', "sh", *program]
    recorder = [str(ERGTRACE), "record", "-q", "--title", job.kernel]
    recorder += ["-o", str(folder / f"{job.kernel}.erg"), "--"]
    return recorder + program if job.traced else program


def run_case(folder: Path, jobs: list[Job]) -> None:
    folder.mkdir()
    start_s = time.monotonic() + (TORCH_START_UP_S if jobs[0].kernel in TORCH_KINDS else START_UP_S)
    commands = [command_of(job, int((start_s + job.delay_s) * 1e9), folder) for job in jobs]
    running = [subprocess.Popen(x, stdout=subprocess.PIPE, text=True) for x in commands]
    results = []
    for job, process in zip(jobs, running, strict=True):
        pid, *worked_ns = map(int, process.communicate()[0].split())
        results.append({**vars(job), "pid": pid, "worked_ns": worked_ns})
        print(folder.name, job.kernel, worked_ns and (worked_ns[1] - worked_ns[0]) / 1e9)
    (folder / "jobs.json").write_text(json.dumps(results, indent=1))


def record(folder: Path, limit_s: float) -> None:
    folder.mkdir(parents=True)
    stop = threading.Event()
    logger = threading.Thread(target=log_nvml, args=(folder / "nvml.jsonl", stop))
    logger.start()
    deadline = time.monotonic() + limit_s
    outputs = ["-o", str(folder / "monitor.jsonl"), "--json", str(folder / "monitor.json")]
    monitor = subprocess.Popen(
        [str(ERGTRACE), "monitor", "-i", "1s", "--sensors", "gpu0", *outputs]
    )
    try:
        # A cold start of PyTorch would miss the common start.
        warm_up = "import torch; torch.optim.SGD([torch.zeros(1)])"
        subprocess.run([sys.executable, "-c", warm_up], check=False)
        time.sleep(2)
        for name, jobs in cases().items():
            if time.monotonic() < deadline:
                run_case(folder / name, jobs)
        time.sleep(2)
    finally:
        monitor.terminate()
        monitor.wait()
        stop.set()
        logger.join()


class Log:
    """What log_nvml() wrote."""

    def __init__(self, path: Path) -> None:
        self.lines: list[Json] = [json.loads(x) for x in path.read_text().splitlines()]
        self.times = [x["t_ns"] for x in self.lines]

    def joules_at(self, t_ns: int) -> float:
        at = min(max(bisect.bisect(self.times, t_ns), 1), len(self.times) - 1)
        a, b = self.lines[at - 1], self.lines[at]
        share = (t_ns - a["t_ns"]) / (b["t_ns"] - a["t_ns"])
        return float(a["energy_mj"] + share * (b["energy_mj"] - a["energy_mj"])) / 1e3

    def above(self, idle_w: float, from_ns: int, until_ns: int) -> float:
        spent_j = self.joules_at(until_ns) - self.joules_at(from_ns)
        return spent_j - idle_w * (until_ns - from_ns) / 1e9

    def between(self, from_ns: int, until_ns: int) -> list[Json]:
        return self.lines[bisect.bisect(self.times, from_ns) : bisect.bisect(self.times, until_ns)]

    def idle_watts(self, start_ns: int) -> float:
        """In the rest before the work."""
        rest = self.between(start_ns - 500_000_000, start_ns - 50_000_000)
        return float(statistics.median(x["power_mw"] for x in rest)) / 1e3

    def split(self, idle_w: float, from_ns: int, until_ns: int) -> dict[int, float]:
        """By PID. A second without samples keeps the shares of the one before."""
        joules: dict[int, float] = {}
        busy: Counter[int] = Counter()
        for t_ns in range(from_ns, until_ns, SPLIT_NS):
            end_ns = min(t_ns + SPLIT_NS, until_ns)
            seen: Counter[int] = Counter()
            for line in self.between(t_ns, end_ns):
                for sample in line.get("samples", []):
                    seen[sample["pid"]] += sample["smUtil"]
            busy = +seen or busy
            for pid, percent in busy.items():
                part_j = self.above(idle_w, t_ns, end_ns) * percent / busy.total()
                joules[pid] = joules.get(pid, 0) + part_j
        return joules


def span_of(jobs: list[Json]) -> tuple[int, int]:
    times = [t_ns for job in jobs for t_ns in job["worked_ns"]]
    return min(times) - MARGIN_NS, max(times) + MARGIN_NS


def work_of(job: Json) -> tuple[object, ...]:
    return tuple(job[key] for key in ("kernel", "size", "launches", "burst"))


def by_job(folder: Path) -> dict[str, Json]:
    names = sorted(x.name for x in folder.glob("*.erg"))
    command = [str(ERGTRACE), "report", "--by", "job", "--format", "json", *names]
    return {x["name"]: x for x in json.loads(subprocess.check_output(command, cwd=folder))["jobs"]}


def error_text(true_j: float, joules: float | None, *bounds_j: float | None) -> str:
    """The error, and that of an interval's ends. A star marks an interval that misses."""
    if joules is None or math.isnan(joules):
        return "unknown"
    ends = [100 * (x / true_j - 1) for x in bounds_j if x is not None]
    text = f"{100 * (joules / true_j - 1):+.1f}%"
    if len(ends) == 2:
        text += f" ({ends[0]:+.0f} to {ends[1]:+.0f}){'' if ends[0] <= 0 <= ends[1] else '*'}"
    return text


def score(folder: Path) -> None:
    log = Log(folder / "nvml.jsonl")
    summary = folder / "monitor.json"
    processes = json.loads(summary.read_text())["processes"] if summary.exists() else []
    monitored = {x["pid"]: x for x in processes}
    runs = {x.parent: json.loads(x.read_text()) for x in folder.glob("*/jobs.json")}
    runs = {case: jobs for case, jobs in runs.items() if all(x["worked_ns"] for x in jobs)}
    row = "{:18}{:7}{:>8}{:>5}  {:24}{:11}{:26}{:13}{}"
    methods = ("by job", "vs its own", "monitor", "utilisation", "board")
    print(row.format("case", "job", "alone J", "W", *methods))
    alone: dict[tuple[object, ...], tuple[float, float, float]] = {}
    for case, jobs in sorted(runs.items(), key=lambda x: (len(x[1]) > 1, span_of(x[1]))):
        span = span_of(jobs)
        idle_w = log.idle_watts(span[0] + MARGIN_NS)
        fitted, split = by_job(case), log.split(idle_w, *span)
        if len(jobs) == 1:
            own_j = fitted[f"{jobs[0]['kernel']}.erg"]["dynamic_joules"]
            seconds = (span[1] - span[0] - 2 * MARGIN_NS) / 1e9
            alone.setdefault(work_of(jobs[0]), (log.above(idle_w, *span), own_j, seconds))
        for job in jobs:
            if work_of(job) not in alone:
                continue
            true_j, own_j, seconds = alone[work_of(job)]
            ours, untraced = fitted[f"{job['kernel']}.erg"], monitored.get(job["pid"], {})
            cells = (
                error_text(true_j, *(ours[f"dynamic_joules{x}"] for x in ("", "_low", "_high"))),
                error_text(own_j, ours["dynamic_joules"]),
                error_text(true_j, *(untraced.get(f"{x}joules") for x in ("", "low_", "high_"))),
                error_text(true_j, split.get(job["pid"])),
                error_text(true_j, log.above(idle_w, *span_of([job]))),
            )
            reference = (f"{true_j:.0f}", f"{true_j / seconds:.0f}")
            print(row.format(case.name, job["kernel"], *reference, *cells))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=("record", "score"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--limit", type=float, default=600, help="start no case after this, in s")
    args = parser.parse_args()
    if args.step == "record":
        record(args.folder, args.limit)
    else:
        score(args.folder)


if __name__ == "__main__":
    main()
