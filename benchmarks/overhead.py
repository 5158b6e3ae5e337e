"""Measures the overhead of recording, on a real GPU.

The configurations being compared run in rotation, so that drift affects them equally.

python3 benchmarks/overhead.py [launch] [options] [recorder] [resnet] [torch]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("ERGTRACE_BUILD", HERE.parent / "build")).resolve()
ERGTRACE = str(BUILD / "bin/ergtrace")
LAUNCHES = str(BUILD / "benchmarks/launches")
UNTRACED, FLOOR, RECORDED = "untraced", "bare CUPTI", "ergtrace"


def prefixes(folder: Path) -> dict[str, list[str]]:
    return {
        UNTRACED: [],
        FLOOR: ["env", f"CUDA_INJECTION64_PATH={BUILD}/benchmarks/libbare_cupti.so"],
        RECORDED: [ERGTRACE, "record", "-q", "-o", str(folder), "--"],
    }


def describe_recording(folder: Path, launched: int) -> str:
    report = json.loads(subprocess.check_output([ERGTRACE, "report", folder, "--format=json"]))
    recorded = sum(row["calls"] for row in report["kernels"] if row["name"] == "empty")
    size = sum(file.stat().st_size for file in folder.glob("*.ergs"))
    return f"lost {launched - recorded} of {launched:,}; {size / launched:.2f} bytes a launch"


def compare(what: str, times: dict[str, list[float]], reference: str, unit: str) -> None:
    print(f"{what}: " + ", ".join(f"{way} {median(t):.2f} {unit}" for way, t in times.items()))
    for way in [way for way in times if way != reference]:
        ratios = sorted(a / b for a, b in zip(times[way], times[reference], strict=True))
        low, high = ratios[len(ratios) // 4], ratios[-1 - len(ratios) // 4]
        print(f"  {way} / {reference}: {median(ratios):.3f} (quartiles {low:.3f} to {high:.3f})")


def time_launches(ways: dict[str, list[str]], count: int, turns: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {way: [] for way in ways}
    for _ in range(turns):
        for way, prefix in ways.items():
            times[way].append(float(subprocess.check_output([*prefix, LAUNCHES, str(count)])))
    return times


def launch(folder: Path) -> None:
    count = 300_000
    compare("an empty kernel", time_launches(prefixes(folder), count, 7), FLOOR, "us")
    print(f"  at that rate: {describe_recording(folder, count)}")


def options(folder: Path) -> None:
    """Times the options that add a CUPTI callback to each launch."""
    plain = prefixes(folder)[RECORDED]
    ways = {flag: [*plain[:-1], flag, "--"] for flag in ("--callpaths", "--api", "--api=full")}
    compare("an empty kernel", time_launches({RECORDED: plain} | ways, 100_000, 5), RECORDED, "us")


def usage(pid: int) -> tuple[float, float]:
    """Returns the process's CPU seconds and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def recorder(folder: Path) -> None:
    rate, settling_s, watched_s = 10_000, 5, 20
    count = rate * (settling_s + watched_s)
    command = [*prefixes(folder)[RECORDED], LAUNCHES, str(count), str(rate)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        time.sleep(settling_s)
        cpu_before_s, before_mb = usage(process.pid)
        time.sleep(watched_s)
        cpu_after_s, after_mb = usage(process.pid)
    print(f"the recorder at {rate:,} launches a second, over {watched_s} s:")
    print(f"  {(cpu_after_s - cpu_before_s) / watched_s:.2%} of a core")
    print(f"  {before_mb:.1f} MB, then {after_mb:.1f} MB; {describe_recording(folder, count)}")


def ask(trainer: "subprocess.Popen[str]", batch: int, steps: int) -> float:
    assert trainer.stdin
    assert trainer.stdout
    print(batch, steps, file=trainer.stdin, flush=True)
    return float(trainer.stdout.readline())


def time_training(ways: dict[str, list[str]], *cases: tuple[int, int, int]) -> None:
    """A case is a batch size, the steps of a turn, and the number of turns."""
    script = [sys.executable, str(HERE / "resnet_steps.py")]
    trainers = {
        way: subprocess.Popen(
            [*prefix, *script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        for way, prefix in ways.items()
    }
    for batch, steps, turns in cases:
        times: dict[str, list[float]] = {way: [] for way in trainers}
        for trainer in trainers.values():
            ask(trainer, batch, 3)
        for _ in range(turns):
            for way, trainer in trainers.items():
                times[way].append(1e3 * ask(trainer, batch, steps))
        compare(f"a ResNet-50 step at batch {batch}", times, UNTRACED, "ms")
    for trainer in trainers.values():
        trainer.communicate()


def resnet(folder: Path) -> None:
    time_training(prefixes(folder), (4, 15, 21), (256, 5, 7))


def torch(folder: Path) -> None:
    modes = ("--torch", "--torch=steps", "--torch --regions-only")
    ways = {
        mode: [ERGTRACE, "record", "-q", *mode.split(), "-o", f"{folder}{number}", "--"]
        for number, mode in enumerate(modes)
    }
    time_training({UNTRACED: []} | ways, (4, 8, 21))


def main() -> None:
    parts = {part.__name__: part for part in (launch, options, recorder, resnet, torch)}
    subprocess.run(
        ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True
    )
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch) / "run.erg")


if __name__ == "__main__":
    main()
