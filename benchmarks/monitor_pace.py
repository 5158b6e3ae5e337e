"""Compares the timing and CPU cost of `ergtrace monitor` with nvidia-smi, running both at once.

python3 benchmarks/monitor_pace.py [--seconds 60] [--keep FOLDER]

Rates and lateness are computed from the timestamps that each tool wrote. CPU time covers the whole
process, including start-up. Two baselines run at the same time: see bare_poll.c.
"""

import argparse
import os
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

BUILD = Path(os.environ.get("ERGTRACE_BUILD", Path(__file__).resolve().parent.parent / "build"))
SMI_FIELDS = "timestamp,power.draw.instant,power.draw.average,temperature.gpu"
FAST_SECONDS = 5.0
GRACE_SECONDS = 2.5  # time for a tool to start up and exit before it is interrupted


def say(text: str) -> None:
    print(text, flush=True)


@dataclass
class Tool:
    """A running command, whose output goes to NAME.csv and NAME.log."""

    name: str
    folder: Path
    pid: int

    @staticmethod
    def start(name: str, folder: Path, command: list[str]) -> "Tool":
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        outputs = [
            (os.POSIX_SPAWN_OPEN, fd, str(folder / f"{name}.{suffix}"), flags, 0o644)
            for fd, suffix in ((1, "csv"), (2, "log"))
        ]
        pid = os.posix_spawnp(command[0], command, os.environ, file_actions=outputs)
        return Tool(name, folder, pid)

    def finish(self, deadline: float) -> float:
        """Waits for the tool, and interrupts it at the deadline. Returns its CPU seconds."""
        signals = [signal.SIGINT, signal.SIGKILL]
        while True:
            pid, _, usage = os.wait4(self.pid, os.WNOHANG)
            if pid:
                return usage.ru_utime + usage.ru_stime
            if time.monotonic() >= deadline and signals:
                os.kill(self.pid, signals.pop(0))
                deadline = time.monotonic() + 0.7
            time.sleep(max(0.02, min(deadline - time.monotonic() - GRACE_SECONDS, 1)))

    def lines(self, suffix: str) -> list[str]:
        text = (self.folder / f"{self.name}.{suffix}").read_text(errors="replace")
        return text.split("\n")[:-1]  # the last line may be incomplete


def start_monitor(interval_ms: int, seconds: float, folder: Path) -> Tool:
    words = f"monitor --sensors nvml --no-processes -i {interval_ms}ms -d {seconds}s".split()
    return Tool.start(f"ergtrace-{interval_ms}ms", folder, [str(BUILD / "bin/ergtrace"), *words])


def start_smi(folder: Path) -> Tool | None:
    if not shutil.which("nvidia-smi"):
        say("nvidia-smi is not installed, so there is nothing to compare with")
        return None
    words = [f"--query-gpu={SMI_FIELDS}", "--format=csv,noheader,nounits", "-lms", "10"]
    return Tool.start("nvidia-smi", folder, ["nvidia-smi", *words])


def start_floor(work: str, seconds: float, folder: Path) -> Tool:
    return Tool.start(work, folder, [str(BUILD / "benchmarks/bare_poll"), work, str(seconds)])


def monitor_times(tool: Tool) -> list[float]:
    return [float(line.split(",")[1]) for line in tool.lines("csv")[1:]]


def smi_times(tool: Tool) -> list[float]:
    """Returns the times of the first GPU's rows, in seconds since its first row."""
    stamps = []
    for line in tool.lines("csv"):
        try:
            stamps.append(datetime.strptime(line.split(",")[0], "%Y/%m/%d %H:%M:%S.%f").timestamp())
        except ValueError:
            say(f"  nvidia-smi said: {line}")
    return [stamp - stamps[0] for stamp in stamps[:: count_gpus()]]


def count_gpus() -> int:
    try:
        return max(subprocess.check_output(["nvidia-smi", "-L"], timeout=1).count(b"GPU "), 1)
    except (OSError, subprocess.SubprocessError):
        return 1


def late_on_grid(times: list[float], interval: float) -> list[float]:
    """Lateness from the first deadline after the previous sample, so skipped deadlines count."""
    return [times[0]] + [
        now - (before // interval + 1) * interval for before, now in pairwise(times)
    ]


def late_on_predecessor(times: list[float], interval: float) -> list[float]:
    """Lateness from the previous sample, for a tool with no fixed schedule. Drift is ignored."""
    return [now - before - interval for before, now in pairwise(times)]


def describe(name: str, times: list[float], late: list[float], cpu: float) -> None:
    late = sorted(late)
    span = times[-1] - times[0]
    say(
        f"{name}: {(len(times) - 1) / span:.2f} Hz over {span:.1f} s; lateness median "
        f"{1e3 * late[len(late) // 2]:.3f} ms, 99th percentile "
        f"{1e3 * late[int(0.99 * len(late))]:.3f} ms, worst {1e3 * late[-1]:.2f} ms; "
        f"CPU {cpu:.3f} s ({100 * cpu / span:.2f}% of a core)"
    )


def report_monitor(tool: Tool, interval_ms: int, cpu: float) -> None:
    times = monitor_times(tool)
    if len(times) > 1:
        describe(f"ergtrace -i {interval_ms}ms", times, late_on_grid(times, interval_ms / 1e3), cpu)
    for line in tool.lines("log") + tool.lines("csv")[:3]:
        say(f"  | {line}")


def report_smi(tool: Tool, cpu: float, others_cpu: dict[str, float]) -> None:
    times = smi_times(tool)
    if len(times) < 2 or times[-1] <= 0 or cpu <= 0:
        say(f"nvidia-smi gave no samples, in {cpu:.3f} s of CPU: {tool.lines('log')}")
        return
    describe("nvidia-smi -lms 10", times, late_on_predecessor(times, 0.01), cpu)
    for name, other_cpu in others_cpu.items():
        say(f"CPU time, {name} / nvidia-smi: {other_cpu / cpu:.3f}")


def measure(seconds: float, folder: Path) -> None:
    smi, ours = start_smi(folder), start_monitor(10, seconds, folder)
    floors = [start_floor(work, seconds, folder) for work in ("poll", "sleep")]
    deadline = time.monotonic() + seconds + GRACE_SECONDS
    cpu = {tool.name: tool.finish(deadline) for tool in (ours, *floors)}
    smi_cpu = smi.finish(0) if smi else 0
    report_monitor(ours, 10, cpu[ours.name])
    if smi:
        report_smi(smi, smi_cpu, cpu)

    seconds = min(seconds, FAST_SECONDS)
    fast = start_monitor(1, seconds, folder)
    report_monitor(fast, 1, fast.finish(time.monotonic() + seconds + GRACE_SECONDS / 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of the comparison at 10 ms")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the tools' output here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            measure(arguments.seconds, Path(scratch))
        finally:
            if arguments.keep:
                shutil.copytree(scratch, arguments.keep, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
