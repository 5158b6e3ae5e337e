"""Counts the false alarms and the misses of `diff --each step --fail-above 2%` on a real GPU.

    python3 benchmarks/diff_gate.py record FOLDER     # needs a GPU and PyTorch
    python3 benchmarks/diff_gate.py compare FOLDER

Every run is a new process of gpt_steps.py, and every comparison has one run a side. Each unchanged
run is compared with the unchanged run before it, so 21 runs give 20 comparisons, and neighbouring
comparisons share a run. A run with a planted regression is compared with the unchanged run before
it too. `layer` has 34 equal layers for 33. `wait` sleeps in each step for as long as the idle GPU
needs to spend 3% of a step's energy. `small` is unchanged, but has a batch of 1, so that the host
limits it; those runs are compared with each other.

`compare` exits with 1 if more than 1 in 20 unchanged runs fail, or if a regression passes.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

THRESHOLD = "2%"
PLANTED_SHARE = 0.03
PROGRAM = Path(__file__).with_name("gpt_steps.py")
ROUND = ["same"] * 3 + ["layer"] + ["same"] * 3 + ["wait"]
PLAN = 3 * ROUND + ["same"] * 3 + ["small"] * 5


def report(binary: Path, *words: str | Path) -> Any:
    return json.loads(subprocess.check_output([binary, "report", "--format=json", *words]))


def planted_pause_s(binary: Path, run: Path) -> float:
    steps = report(binary, run, "--each=step")["instances"]
    idle = next(x for x in report(binary, run)["kernels"] if x["name"] == "[idle with context]")
    return float(PLANTED_SHARE * statistics.median(x["joules"] for x in steps) / idle["watts"])


def record(binary: Path, folder: Path, plan: list[str], steps: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    folder.mkdir(parents=True, exist_ok=True)
    flags = {"same": [], "layer": ["--layers=34"], "small": ["--batch=1", "--steps=40"]}
    for number, kind in enumerate(plan):
        if time.monotonic() > deadline:
            break
        if kind == "wait" and kind not in flags:
            flags[kind] = [f"--pause={planted_pause_s(binary, min(folder.glob('*-same.erg'))):.4f}"]
        run = folder / f"{number:02}-{kind}.erg"
        command = [sys.executable, str(PROGRAM), f"--steps={steps}", *flags[kind]]
        subprocess.run([binary, "record", "--quiet", "-o", run, "--", *command], check=True)
        print(run.name, *flags[kind], flush=True)


def fails_gate(binary: Path, before: Path, after: Path) -> bool:
    flags = ["--each=step", f"--fail-above={THRESHOLD}", "--format=json"]
    done = subprocess.run([binary, "diff", before, after, *flags], capture_output=True, text=True)
    if done.returncode and "energy rose" not in done.stderr:
        sys.exit(done.stderr)
    diff = json.loads(done.stdout)
    total, *rows = diff["rows"]
    modelled = diff["each"]["joules_percent_by_counts"]
    changed = sum(row["joules_verdict"] != "same" for row in rows)
    print(
        f"{before.stem:9} {after.stem:9} {total['joules']:6.2f} J {total['joules_percent']:+6.2f}%"
        f" +- {100 * total['joules_margin'] / total['joules_before']:.2f}%"
        f"  {'fails' if done.returncode else 'passes':6}  {changed} of {len(rows)} rows changed"
        + (f"; by counts {modelled:+.2f}%" if modelled else "")
    )
    return bool(done.returncode)


def compare(binary: Path, folder: Path) -> bool:
    latest: dict[str, Path] = {}
    failed: dict[str, list[bool]] = defaultdict(list)
    for run in sorted(folder.glob("*.erg")):
        kind = run.stem.partition("-")[2]
        before = latest.get("small" if kind == "small" else "same")
        if before:
            failed[kind].append(fails_gate(binary, before, run))
        latest[kind] = run
    for kind, results in failed.items():
        print(f"{kind}: {sum(results)} of {len(results)} fail the gate")
    unchanged, planted = failed["same"] + failed["small"], failed["layer"] + failed["wait"]
    return bool(planted) and all(planted) and 20 * sum(unchanged) <= len(unchanged)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ergtrace", type=Path, default=Path("build/bin/ergtrace"))
    parser.add_argument("--seconds", type=float, default=600, help="start no run after this long")
    parser.add_argument("--plan", default=",".join(PLAN), help="the kinds of the runs, in order")
    parser.add_argument("--steps", type=int, default=100, help="in each run")
    options = parser.parse_args()
    if options.action == "record":
        record(
            options.ergtrace,
            options.folder,
            options.plan.split(","),
            options.steps,
            options.seconds,
        )
    elif not compare(options.ergtrace, options.folder):
        sys.exit(1)


if __name__ == "__main__":
    main()
