"""The speed and accuracy of looks at a running recording. It needs no GPU, but `make test-build`.

python3 benchmarks/live_fit.py accuracy X.erg...
    writes each recording again as a running one, looks at it, and compares with the final report
python3 benchmarks/live_fit.py speed [LAUNCHES_PER_SECOND [MINUTES]]
    a simulated loop of 80 kernels, written faster than real time (50000, 60)
"""

import importlib
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

fed = importlib.import_module("fed").fed

BUILD = ROOT / "build"
AGE_S = 3  # of the newest figures that are judged
START_S = 10  # of the recorder's live fit
LOOK_PERIOD_S = 7
MIN_SHARE = 0.05  # of the energy, for a row to be judged
Json = dict[str, Any]


def report(folder: Path, *words: str) -> Json:
    command = [str(BUILD / "bin/ergtrace"), "report", str(folder), "--format", "json", *words]
    result: Json = json.loads(subprocess.check_output(command))
    return result


def compare(live: Json, final: Json, table: str) -> list[tuple[float, bool]]:
    """For each large row that the final fit resolves: its error, and whether the interval holds."""
    rows = {row.get("path", row["name"]): row for row in live[table]}
    judged = []
    for row in final[table]:
        large = (row["joules"] or 0) >= MIN_SHARE * final["joules"]
        if large and row["joules_low"] is not None and row["basis"] != "split":
            seen = rows[row.get("path", row["name"])]
            holds = seen["joules_low"] <= row["joules"] <= seen["joules_high"]
            judged.append((abs(seen["joules"] / row["joules"] - 1), holds))
    return judged


def describe(judged: list[tuple[float, bool]]) -> str:
    if not judged:
        return "no row"
    errors = [error for error, _ in judged]
    return (
        f"{len(judged):3} rows, median {statistics.median(errors):.1%}, worst {max(errors):.1%}, "
        f"{sum(error <= 0.02 for error in errors)} within 2%, "
        f"{sum(holds for _, holds in judged)} inside"
    )


def accuracy(source: Path) -> None:
    views = {"kernels": ["--by", "kernel"], "regions": ["--by", "region"]}
    length_s = int(report(source, "--by", "sensor")["seconds"])
    looks = []
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder) / "live.erg"
        with fed(BUILD, source, target) as feed:
            feed.fit_until(START_S, every=START_S)
            for seconds in range(START_S + LOOK_PERIOD_S, length_s + 1, LOOK_PERIOD_S):
                feed.fit_until(seconds)
                until = ["--until", f"{seconds - AGE_S}s"]
                spans = {"whole": until, "last 10 s": [*until, "--since", f"{seconds - 13}s"]}
                for span, words in spans.items():
                    for table, by in views.items():
                        looks.append((span, table, words + by, report(target, *words, *by)))
        judged: dict[tuple[str, str], list[tuple[float, bool]]] = {}
        total_error = 0.0
        for span, table, words, live in looks:
            final = report(target, *words)
            total_error = max(total_error, abs(live["joules"] / final["joules"] - 1))
            judged.setdefault((span, table), []).extend(compare(live, final, table))
    print(f"{source.name}: {length_s} s; the totals differ by at most {total_error:.0e}")
    for (span, table), rows in judged.items():
        if rows:
            print(f"  {span:9} {table}: {describe(rows)}")


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def look_seconds(folder: Path, *words: str) -> float:
    """CPU time, which other work on the machine disturbs less than the time that passes."""
    times = []
    for _ in range(9):
        began = children_cpu_s()
        report(folder, *words)
        times.append(children_cpu_s() - began)
    return statistics.median(times)


def speed(rate: int = 50_000, minutes: int = 60) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder) / "source.erg", Path(folder) / "live.erg"
        source.mkdir()
        simulate = [str(BUILD / "benchmarks/simulate"), "60", str(source), str(rate)]
        print(f"{int(subprocess.check_output(simulate)) / 60:,.0f} launches a second")
        print("  after  live fit   look  --last 30s   cache")
        with fed(BUILD, source, target) as feed:
            for minute in sorted({1, min(10, minutes), minutes}):
                feed.fit_until(60 * minute - 60)
                share = feed.fit_until(60 * minute) / 60
                feed.write_until(60 * minute + 1)
                whole_s, last_s = look_seconds(target), look_seconds(target, "--last", "30s")
                cache_mb = sum(file.stat().st_size for file in target.glob("fit.cache@*/*")) / 1e6
                print(
                    f"{minute:3} min {share:9.1%} {1e3 * whole_s:3.0f} ms {1e3 * last_s:8.0f} ms",
                    end=" ",
                )
                print(f"{cache_mb:4.1f} MB", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["speed"]:
        speed(*map(int, sys.argv[2:]))
    elif sys.argv[1:2] == ["accuracy"]:
        for path in sys.argv[2:]:
            accuracy(Path(path))
    else:
        sys.exit(__doc__)
