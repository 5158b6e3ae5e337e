"""Leaves one band of SM clocks out of the fit, and predicts a step's time and energy there.

    ergtrace record --replay -o X.erg -- python3 tests/gpu/programs/clock_steps.py decode 25 X.json
    python3 benchmarks/clock_accuracy.py X.erg X.json [--build DIR]

The truth uses nothing of the model under test. A step's clock is what the program itself read on
the GPU, and its time is the distance between two of its kernels in the trace. Its power comes from
pairs of readings between which only steps in the band ran, with the sensor's filter undone. So the
truth shares the sensor with the model, and the filter's two constants from the ordinary report.
"""

import argparse
import bisect
import csv
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

BAND_MHZ = 90
MIN_STEPS, MIN_READINGS = 20, 5
TIME_TARGET, ENERGY_TARGET = 0.02, 0.05
MAX_MARKER_NS = 50_000  # any longer work of --replay belongs to a hold
MAX_PAUSE_NS = 1_000_000


class Step(NamedTuple):
    start_ns: int
    end_ns: int
    seconds: float  # without the markers of --replay
    low_mhz: float
    high_mhz: float


class Result(NamedTuple):
    mhz: float
    steps: int
    readings: int
    seconds: float
    joules: float  # NaN with too few readings
    joules_error: float  # the truth's standard error, relative
    predicted: dict[str, Any]  # the row of the region

    def miss(self, column: str) -> float:
        truth: float = getattr(self, column)
        return float(self.predicted[column] / self.predicted["calls"] / truth - 1)

    def holds(self, column: str) -> bool:
        truth = getattr(self, column) * self.predicted["calls"]
        low, high = self.predicted[f"{column}_low"], self.predicted[f"{column}_high"]
        return bool(math.isnan(truth) or low <= truth <= high)


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def read_steps(kernels: list[dict[str, str]], log: list[list[int]]) -> Iterator[Step]:
    spans = sorted((int(k["start_ns"]), int(k["end_ns"]), k["name"], k["kind"]) for k in kernels)
    stamps = [span for span in spans if span[2] == "own_stamp"][-len(log) :]
    inserted = [span for span in spans if span[3] == "replay"]

    for i in range(0, len(log) - 2, 2):
        start_ns, end_ns = stamps[i][0], stamps[i + 2][0]
        first, last = (bisect.bisect(inserted, (t_ns,)) for t_ns in (start_ns, end_ns))
        extra_ns = [span[1] - span[0] for span in inserted[first:last]]
        if max(extra_ns, default=0) < MAX_MARKER_NS and end_ns - stamps[i + 1][1] < MAX_PAUSE_NS:
            seconds = (end_ns - start_ns - sum(extra_ns)) / 1e9
            yield Step(start_ns, end_ns, seconds, *sorted((log[i][1], log[i + 1][1])))


def watts_during(
    steps: list[Step], readings: list[tuple[int, float]], sensor: dict[str, Any]
) -> Iterator[float]:
    runs: list[list[int]] = []
    for step in steps:
        if runs and runs[-1][1] == step.start_ns:
            runs[-1][1] = step.end_ns
        else:
            runs.append([step.start_ns, step.end_ns])
    kept = math.exp(-sensor["period_s"] / sensor["smoothing_s"])
    for (before_ns, before_w), (t_ns, watts) in pairwise(readings):
        regular = abs((t_ns - before_ns) / 1e9 / sensor["period_s"] - 1) < 0.25
        from_ns, until_ns = (ns - sensor["delay_s"] * 1e9 for ns in (before_ns, t_ns))
        if regular and any(start <= from_ns and until_ns <= end for start, end in runs):
            yield (watts - kept * before_w) / (1 - kept)


def check(build: Path, recording: Path, log_path: Path) -> Iterator[Result]:
    """Every band that has enough steps, and that the power limit allows."""
    ergtrace = build / "bin/ergtrace"
    with tempfile.TemporaryDirectory() as folder:
        output_of(ergtrace, "export", recording, "--to", "csv", "-o", f"{folder}/x")
        kernels, samples = (
            list(csv.DictReader(Path(folder, "x", name).read_text().splitlines()))
            for name in ("kernels.csv", "sensors.csv")
        )
    steps = list(read_steps(kernels, json.loads(log_path.read_text())))
    readings = [
        (int(s["t_ns"]), int(s["value"]) / 1e3) for s in samples if s["channel"] == "buffered_mw"
    ]
    report = json.loads(output_of(ergtrace, "report", recording, "--by=sensor", "--format=json"))
    sensor = next(row for row in report["sensors"] if row["response"] == "exponential")

    for low in range(BAND_MHZ // 2 + 7, int(max(step.high_mhz for step in steps)), BAND_MHZ):
        high = low + BAND_MHZ
        inside = [step for step in steps if low <= step.low_mhz and step.high_mhz < high]
        watts = list(watts_during(inside, readings, sensor))
        if len(inside) < MIN_STEPS:
            continue
        mhz = statistics.mean((step.low_mhz + step.high_mhz) / 2 for step in inside)
        model = build / "benchmarks/clock_model"
        predicted = json.loads(output_of(model, "band", recording, low, high, mhz))
        whole = predicted["at_clock"]
        if high > whole["usual_sm_mhz"]:
            continue
        # The median, since the host is slow to launch the first steps after a hold.
        seconds, mean_w, error = statistics.median(s.seconds for s in inside), math.nan, math.nan
        if len(watts) >= MIN_READINGS:
            mean_w = statistics.mean(watts)
            error = statistics.stdev(watts) / math.sqrt(len(watts)) / mean_w
        row = next(row for row in predicted["predicted_regions"] if row["name"] == "step")
        yield Result(mhz, len(inside), len(watts), seconds, seconds * mean_w, error, row)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("log", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    arguments = parser.parse_args()
    results = list(check(arguments.build, arguments.recording, arguments.log))
    print("| MHz | Steps | Readings | True time | Miss | True energy | Miss | |")
    print("|--:|--:|--:|--:|--:|--:|--:|---|")
    for result in results:
        remarks = [
            f"{c} outside the interval" for c in ("seconds", "joules") if not result.holds(c)
        ]
        remarks += ["extrapolated"] * result.predicted["extrapolated"]
        energy = (
            f"{result.joules:.2f} J +- {result.joules_error:.1%} | {result.miss('joules'):+.1%}"
        )
        print(
            f"| {result.mhz:.0f} | {result.steps} | {result.readings} "
            f"| {result.seconds * 1e3:.3f} ms | {result.miss('seconds'):+.1%} "
            f"| {'|' if math.isnan(result.joules) else energy} | {', '.join(remarks)} |"
        )
    misses = (
        abs(r.miss("seconds")) > TIME_TARGET or abs(r.miss("joules")) > ENERGY_TARGET
        for r in results
    )
    return int(all(math.isnan(r.joules) for r in results) or any(misses))


if __name__ == "__main__":
    sys.exit(main())
