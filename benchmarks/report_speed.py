"""How the time and memory of `report` grow with a recording. It needs no GPU.

python3 benchmarks/report_speed.py [SECONDS...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"


def report(folder: str) -> tuple[float, float]:
    """Returns the seconds of CPU time and the peak megabytes."""
    process = subprocess.Popen(
        [BUILD / "bin/ergtrace", "report", folder], stdout=subprocess.DEVNULL
    )
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    print("   run     launches  report  of the run  memory  again")
    for seconds in sys.argv[1:] or ["20", "360", "3600"]:
        with tempfile.TemporaryDirectory() as folder:
            launches = int(
                subprocess.check_output([BUILD / "benchmarks/simulate", seconds, folder])
            )
            first_s, peak_mb = report(folder)
            again_s, _ = report(folder)
        share = first_s / float(seconds)
        print(f"{seconds:>4} s {launches:12,} {first_s:5.2f} s {share:11.2%}", end=" ")
        print(f"{peak_mb:4.0f} MB {again_s:4.2f} s")


if __name__ == "__main__":
    main()
