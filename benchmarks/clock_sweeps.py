"""Fits the model of other clocks to measured sweeps of set clocks.

    python3 benchmarks/clock_sweeps.py a100-clock-sweep.csv [--build DIR]

The CSV has the columns workload, energy (J), time (ms) and avg_freq (MHz). It was made for the
A100 sweeps of the EnergAIzer artifact, by Kyungmi Lee and others (MIT licence):
github.com/yifueve/energaizer-ispass26-artifact. The fit is the product's, through clock_model.c.
"""

import argparse
import csv
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

LIMIT_W, IDLE_W = 250, 67  # of that A100
TARGET = 0.06
Point = tuple[float, float, float]  # MHz, seconds, joules
Miss = tuple[float, float]  # relative, of time and of energy


def read_sweeps(path: Path) -> dict[str, list[Point]]:
    sweeps = defaultdict(list)
    with path.open() as file:
        for row in csv.DictReader(file):
            point = float(row["avg_freq"]), float(row["time"]) / 1e3, float(row["energy"])
            sweeps[re.sub(r"_freq\d+.*", "", row["workload"])].append(point)
    return {name: sorted(points) for name, points in sweeps.items()}


def misses(program: Path, points: list[Point], fitted: list[bool]) -> list[Miss]:
    lines = (f"{f} {s} {j} {used:d}\n" for (f, s, j), used in zip(points, fitted, strict=True))
    command = [str(program), "sweep", str(LIMIT_W), str(IDLE_W)]
    output = subprocess.check_output(command, input="".join(lines), text=True)
    predicted = (map(float, line.split()) for line in output.splitlines())
    return [(s / p[1] - 1, j / p[2] - 1) for p, (s, j) in zip(points, predicted, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    arguments = parser.parse_args()
    program = arguments.build / "benchmarks/clock_model"
    cases: dict[str, list[Miss]] = defaultdict(list)
    means, worsts = [], []
    for points in read_sweeps(arguments.csv).values():
        found = misses(program, points, [True] * len(points))
        cases["All clocks fitted"] += found
        means.append(statistics.mean(abs(energy) for _, energy in found))
        worsts.append(max(abs(energy) for _, energy in found))
        for i, (mhz, *_) in enumerate(points):
            others = [abs(point[0] - mhz) > 15 for point in points]
            if any(others[:i]) and any(others[i:]):
                cases["One inner clock left out"].append(misses(program, points, others)[i])
        # As a dip does, this reaches down by a quarter.
        upper = [point[0] >= 0.75 * points[-1][0] for point in points]
        for point, miss, used in zip(points, misses(program, points, upper), upper, strict=True):
            if not used and point[0] >= 0.55 * points[-1][0]:
                cases["Extrapolated from above 0.75 of the top clock, to 0.55"].append(miss)

    print(
        "| Case | Points | Time: mean | worst | Energy: mean | worst |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, found in cases.items():
        sizes = [[abs(miss[i]) for miss in found] for i in range(2)]
        cells = (f"{statistics.mean(each):.1%} | {max(each):.1%}" for each in sizes)
        print(f"| {name} | {len(found)} | {' | '.join(cells)} |")
    print(
        f"\nOf {len(means)} workloads, the fitted energy is within {TARGET:.0%} on average for "
        f"{sum(mean <= TARGET for mean in means)}, and at every clock for "
        f"{sum(worst <= TARGET for worst in worsts)}."
    )
    return int(statistics.mean(means) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
