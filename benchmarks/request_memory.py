"""The peak memory of recording and reporting many requests. It needs no GPU.

python3 benchmarks/request_memory.py [--binary PATH] [--batch N] [REQUESTS...]

Every request has its own ID, a prompt and one decode step. The reports read a generated recording
with a GPU's readings, and the recorder runs a Python program that makes the same calls.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import region_memory
from region_memory import BUILD, MARK_BEGIN, MARK_END, MARK_LAUNCH, Mark

MARK_SERVE, MARK_REQUEST_END = 8, 10
COMMANDS = [
    "report",
    "report --format json",  # from the cache
    "report --by request",
    "report --by request --format csv",
    "report --by tenant",
    "export --to sqlite -o out.sqlite",
]
# It paces itself, since a program that does nothing else would overflow its ring.
PROGRAM = """
import ergtrace, sys, time
count, batch = map(int, sys.argv[1:])
busy_s = 0
for first in range(0, count, batch):
    rows = [(f"request-{i:024x}", 1, 100, False) for i in range(first, first + batch)]
    with ergtrace.region("step"):
        began_s = time.thread_time()
        ergtrace._probe.serve_batch(rows)
        busy_s += time.thread_time() - began_s
    if first // batch % (2000 // batch + 1) == 0:
        time.sleep(0.004)
open("row_ns", "w").write(f"{busy_s / count * 1e9:.0f}")
"""


def write_tables(folder: Path, steps: int, batch: int) -> None:
    """Each step decodes the previous step's requests, and has the prompts of `batch` new ones."""

    def marks_of(step: int) -> list[Mark]:
        new = range(step * batch, (step + 1) * batch)
        old = range(max(step - 1, 0) * batch, step * batch)
        rows = [(MARK_BEGIN, "step", 0), (MARK_LAUNCH, "", step + 1)]
        rows += [(MARK_SERVE, f"r{i}", 2 + i % 97 << 32) for i in new]
        rows += [(MARK_SERVE, f"r{i}", 1 << 32 | 2 + i % 97) for i in old]
        rows += [(MARK_END, "", 0), *((MARK_REQUEST_END, f"r{i}", 0) for i in old)]
        return [(0, *row) for row in rows]

    region_memory.write_steps(folder, steps, marks_of, ripple_mw=1)


def show(requests: int, label: str, words: list[str], folder: Path) -> None:
    seconds, peak_mb = region_memory.measure(words, folder)
    print(f"{requests:10,} {label:34} {seconds:6.1f} s {peak_mb:5.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=BUILD / "bin/ergtrace")
    parser.add_argument("--batch", type=int, default=8, help="new requests in each step")
    parser.add_argument("requests", type=int, nargs="*", default=[2_000_000, 6_000_000])
    arguments = parser.parse_args()
    binary, batch = str(arguments.binary.resolve()), arguments.batch
    for requests in arguments.requests:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            program = [sys.executable, "-c", PROGRAM, str(requests), "256"]
            show(requests, "record", [binary, "record", "-q", "-o", "live.erg", *program], folder)
            print(f"{'':10} serve_batch: {(folder / 'row_ns').read_text()} ns for each row")
            (folder / "tables").mkdir()
            write_tables(folder / "tables", requests // batch, batch)
            region_memory.write_facts(folder / "tables", requests // batch)
            region_memory.measure([binary, "import", "tables"], folder)
            for command in COMMANDS:
                show(requests, command, [binary, *command.split()], folder)
            print(f"{'':10} fit.cache: {(folder / 'ergtrace.erg/fit.cache').stat().st_size} bytes")


if __name__ == "__main__":
    main()
