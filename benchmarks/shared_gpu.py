"""How well `report --by job` divides a GPU's energy between a hot job and a light one.

python3 benchmarks/shared_gpu.py record FOLDER      # needs an NVIDIA GPU
python3 benchmarks/shared_gpu.py score FOLDER
"""

import argparse
import ctypes
import json
import os
import subprocess
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

BUILD = Path(os.environ.get("ERGTRACE_BUILD", "build")).resolve()
ERGTRACE = BUILD / "bin/ergtrace"
START_UP_S = 2.2  # for a context, and then some rest


@dataclass(frozen=True)
class Job:
    """The arguments of shared_gpu_job.cu."""

    kernel: str
    size: int
    launches: int
    burst: int = 0
    pause_ms: float = 0
    delay_s: float = 0
    traced: bool = True


PAIRS = {
    "brief": (Job("hot", 512, 12000), Job("light", 140000, 12000)),
    "long": (Job("hot", 8192, 700), Job("light", 2500000, 700)),
    "gaps": (Job("hot", 512, 6000, 30, 12), Job("light", 140000, 6000, 30, 12)),
}


def cases() -> dict[str, list[Job]]:
    found = {}
    for name, (hot, light) in PAIRS.items():
        found[f"{name}-hot"] = [hot]
        found[f"{name}-light"] = [light]
        found[f"{name}-together"] = [hot, light]
        found[f"{name}-staggered"] = [hot, replace(light, delay_s=1.5)]
    hot, light = PAIRS["gaps"]
    found["gaps-stranger"] = [hot, light, Job("hot", 256, 5000, 50, 15, 2, traced=False)]
    found["brief-hot-again"] = [PAIRS["brief"][0]]
    found["brief-light-again"] = [PAIRS["brief"][1]]
    return found


class UtilizationSample(ctypes.Structure):
    _fields_ = [
        ("pid", ctypes.c_uint),
        ("timeStamp", ctypes.c_ulonglong),
        *((name, ctypes.c_uint) for name in ("smUtil", "memUtil", "encUtil", "decUtil")),
    ]


class ProcessInfo(ctypes.Structure):
    _fields_ = [
        ("pid", ctypes.c_uint),
        ("usedGpuMemory", ctypes.c_ulonglong),
        ("gpuInstanceId", ctypes.c_uint),
        ("computeInstanceId", ctypes.c_uint),
    ]


def as_dicts(array: ctypes.Array[ctypes.Structure], count: int) -> list[dict[str, int]]:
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
            line: dict[str, object] = {"t_ns": time.monotonic_ns(), "wall_ns": time.time_ns()}
            energy, power = ctypes.c_ulonglong(), ctypes.c_uint()
            nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(energy))
            nvml.nvmlDeviceGetPowerUsage(device, ctypes.byref(power))
            line |= {"energy_mj": energy.value, "power_mw": power.value}

            processes, count = (ProcessInfo * 64)(), ctypes.c_uint(64)
            status = nvml.nvmlDeviceGetComputeRunningProcesses_v3(
                device, ctypes.byref(count), processes
            )
            line["processes_status"] = status
            line["processes"] = as_dicts(processes, 0 if status else count.value)

            if hasattr(nvml, "nvmlDeviceGetProcessUtilization"):
                samples, count = (UtilizationSample * 1024)(), ctypes.c_uint(1024)
                began_ns = time.monotonic_ns()
                status = nvml.nvmlDeviceGetProcessUtilization(
                    device, samples, ctypes.byref(count), ctypes.c_ulonglong(seen_us)
                )
                found = as_dicts(samples, 0 if status else count.value)
                line |= {"last_seen_us": seen_us, "samples_status": status, "samples": found}
                line["samples_call_ns"] = time.monotonic_ns() - began_ns
                seen_us = max([seen_us, *(x["timeStamp"] for x in found)])
            print(json.dumps(line), file=file, flush=True)


def run_case(folder: Path, jobs: list[Job]) -> None:
    folder.mkdir()
    start_s = time.monotonic() + START_UP_S
    running = []
    for job in jobs:
        start_ns = int((start_s + job.delay_s) * 1e9)
        arguments = (job.kernel, job.size, job.launches, job.burst, job.pause_ms, start_ns)
        command = [BUILD / "benchmarks/shared_gpu_job", *map(str, arguments)]
        if job.traced:
            command = [ERGTRACE, "record", "-q", "-o", folder / f"{job.kernel}.erg", "--", *command]
        running.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    time.sleep(START_UP_S / 2)
    pids = [child_of(x.pid) if job.traced else x.pid for job, x in zip(jobs, running, strict=True)]
    results = []
    for job, pid, process in zip(jobs, pids, running, strict=True):
        worked_ns = [int(x) for x in process.communicate()[0].split()]
        results.append({**vars(job), "pid": pid, "worked_ns": worked_ns})
    (folder / "jobs.json").write_text(json.dumps(results, indent=1))
    print(folder.name, [(x[1] - x[0]) / 1e9 for r in results if (x := r["worked_ns"])])


def child_of(pid: int) -> int | None:
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{pid}\n" in (text := status.read_text()) and "shared_gpu_job" in text:
                return int(status.parent.name)
        except OSError:
            continue
    return None


def record(folder: Path, limit_s: float) -> None:
    folder.mkdir(parents=True)
    stop = threading.Event()
    logger = threading.Thread(target=log_nvml, args=(folder / "nvml.jsonl", stop))
    logger.start()
    deadline = time.monotonic() + limit_s
    try:
        for name, jobs in cases().items():
            if time.monotonic() < deadline:
                run_case(folder / name, jobs)
    finally:
        stop.set()
        logger.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("record", "score"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--limit", type=float, default=600, help="start no case after this, in s")
    args = parser.parse_args()
    record(args.folder, args.limit)


if __name__ == "__main__":
    main()
