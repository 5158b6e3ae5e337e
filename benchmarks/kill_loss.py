"""Kills recordings on a fake GPU at random moments, and prints the most that any of them lost.

python3 benchmarks/kill_loss.py [--kills 200] [--rotate]

It needs the build of `make test`. Each kill hits the program, the recorder or both.
"""

import argparse
import csv
import os
import random
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path(os.environ.get("ERGTRACE_BUILD", Path(__file__).parent.parent / "build")).resolve()
ERGTRACE = BUILD / "bin/ergtrace"
LIBRARIES = ":".join(str(BUILD / "tests/fakes" / name) for name in ("nvml", "cuda", "cupti13"))
STEPS = "device 0 repeat 6000 [ begin turn launch k@300 10 1000 sync end say turned ]"
ROTATION_DELAY_S = 4  # until the second piece begins


def reported(folder: str, view: str, name: str, column: str) -> float:
    command = [str(ERGTRACE), "report", "--by", view, "--format", "csv"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    rows = csv.DictReader(done.stdout.splitlines())
    return sum(float(row[column] or 0) for row in rows if row["name"] == name)


def kill_at_random(seed: int, rotates: bool) -> tuple[float, ...]:
    """Returns how many seconds the recording lacks: of readings, of regions and of launches."""
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        env = {"LD_LIBRARY_PATH": LIBRARIES, "FAKE_BOARD": "board", "ERGTRACE_SYSFS": folder}
        script = f"echo $$; exec {BUILD}/tests/app {STEPS}"
        command = [str(ERGTRACE), "record", "-q", *["--rotate=1s"] * rotates, "sh", "-c", script]
        with subprocess.Popen(
            command, cwd=folder, env=os.environ | env, stdout=subprocess.PIPE
        ) as recorder:
            assert recorder.stdout
            program = int(recorder.stdout.readline())
            began = time.monotonic()
            deadline = began + chance.uniform(0, chance.choice([0.05, 5, 5, 5]))
            deadline += ROTATION_DELAY_S * rotates
            turns = []
            while deadline - time.monotonic() > 0.05:
                recorder.stdout.readline()
                turns.append(time.monotonic())
            time.sleep(chance.uniform(0, 0.05))
            killed = time.monotonic()
            # A program that survives ends when its pipe is closed.
            for pid in chance.choice([[program], [recorder.pid, program], [recorder.pid]]):
                os.kill(pid, signal.SIGKILL)
        read_s = reported(folder, "sensor", "[total]", "seconds")
        kept_turns = (
            int(reported(folder, "region", "turn", "calls")),
            int(reported(folder, "kernel", "k@300", "calls")) // 10,
        )
    first_lost = ([*turns, killed][min(count, len(turns))] for count in kept_turns)
    return killed - began - read_s, *(killed - moment for moment in first_lost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--rotate", action="store_true", help="begin a new piece every second")
    options = parser.parse_args()
    with ThreadPoolExecutor(4) as pool:
        lost = list(
            pool.map(lambda seed: kill_at_random(seed, options.rotate), range(options.kills))
        )
    for name, column in zip(
        ("readings", "regions", "launches"), zip(*lost, strict=True), strict=True
    ):
        print(f"{name}: at most {max(column):.2f} s lost in {len(lost)} kills")


if __name__ == "__main__":
    main()
