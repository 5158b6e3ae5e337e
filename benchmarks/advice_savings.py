"""Follows the top advice for each program of advice_programs.py, and measures what it saved.

    python3 benchmarks/advice_savings.py FOLDER [PROGRAM...]     # needs a GPU, PyTorch and CuPy

The top advice is the first finding about the work, since the start-up is no part of a step. The
saving is measured twice: by `diff --each step`, and by the program from the board's counter.
It exits with 1 unless the mean saving is 20% or more, and at most one lies outside its range.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from advice_programs import PROGRAMS

HERE = Path(__file__).resolve().parent
ERGTRACE = Path(os.environ.get("ERGTRACE_BUILD", HERE.parent / "build")).resolve() / "bin/ergtrace"


def record(recording: Path, *words: str) -> float:
    """Returns the joules of a step."""
    program = [sys.executable, str(HERE / "advice_programs.py"), *words]
    return float(subprocess.check_output([ERGTRACE, "record", "-o", recording, "--", *program]))


def read(*words: str | Path) -> Any:
    return json.loads(subprocess.check_output([ERGTRACE, *words, "--format=json"]))


def follow_advice(folder: Path, program: str) -> tuple[float, bool]:
    """The saving in percent, and whether it lies in the predicted range."""
    before, after = folder / f"{program}-before.erg", folder / f"{program}-after.erg"
    before_j = record(before, program)
    findings = read("advise", before)["findings"]
    top = next((each for each in findings if each["saving_high_percent"]), None)
    if not top or top["name"] not in PROGRAMS[program][1]:
        print(f"{program}: it has no remedy for {top and top['name']}", flush=True)
        return 0, False
    after_j = record(after, program, top["name"])
    saved = -read("diff", before, after, "--each=step")["rows"][0]["joules_percent"]
    low, high = top["saving_low_percent"], top["saving_high_percent"]
    print(
        f"{program}: {top['name']} (place {findings.index(top) + 1}), predicted {low:.1f} to "
        f"{high:.1f}%, saved {saved:.1f}%; by the counter {before_j:.3f} to {after_j:.3f} J, "
        f"or {100 - 100 * after_j / before_j:.1f}%",
        flush=True,
    )
    return saved, low <= saved <= high


def main(folder: str, *programs: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    results = [follow_advice(Path(folder), program) for program in programs or PROGRAMS]
    mean = statistics.mean(saved for saved, _ in results)
    inside = sum(holds for _, holds in results)
    print(f"mean saving {mean:.1f}%; {inside} of {len(results)} lie in their ranges")
    sys.exit(mean < 20 or inside < len(results) - 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
