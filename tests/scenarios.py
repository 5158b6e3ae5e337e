"""Recordings that the tests of the page and of the exports share. Each function returns a name."""

import collections
import csv
import shutil

from conftest import ROOT
from generated import Recorder, write

MS = 10**6
HOSTILE_NAMES = [
    "</script><img src=x onerror=alert(1)>",
    "</noscript><!-- &amp; {{data}}",
    "'; DROP TABLE kernels; --",
    "=cmd()",
    'two\nlines, "quoted" \x1b[31m \udcff',
    "step 12",
    "__proto__",
]


def heat(erg):
    """A real H100 under --dither."""
    shutil.copytree(ROOT / "examples/heat-h100.erg", erg.folder / "heat.erg")
    return "heat.erg"


def imported(erg, readings, launches=()):
    """Readings are (channel, ms, value), and launches (start ms, end ms, stream, name)."""
    start_ns = 1000 * MS
    tables = {
        "sensors.csv": [("channel", "t_ns", "value")]
        + [(channel, start_ns + ms * MS, value) for channel, ms, value in readings],
        "kernels.csv": [("start_ns", "end_ns", "stream", "name")]
        + [(start_ns + a * MS, start_ns + b * MS, stream, name) for a, b, stream, name in launches],
    }
    (erg.folder / "in").mkdir()
    for name, rows in tables.items():
        if len(rows) > 1:
            with open(erg.folder / "in" / name, "w", newline="", errors="surrogateescape") as file:
                csv.writer(file).writerows(rows)
    erg.run("import", "in", "-o", "made.erg")
    return "made.erg"


def hostile(erg):
    """Each name runs for 300 ms, at 100 W more than the one before."""
    count = len(HOSTILE_NAMES)
    watts = [100, *range(200, 200 + 100 * count, 100), 100]
    readings = [
        ("buffered_mw", ms, 1000 * watts[ms // 300]) for ms in range(0, 300 * len(watts), 20)
    ]
    launches = [(300 * (i + 1), 300 * (i + 2), 7, name) for i, name in enumerate(HOSTILE_NAMES)]
    return imported(erg, readings, launches)


def rank_with_a_kernel(rank, **fields):
    """Runs for 0.9 s on its own GPU. Rank 0 spends 240 J in all, and rank 1 spends 140 J."""
    recorder = Recorder(rank=rank, ranks=2, **fields)
    app = recorder.process(recorder.gpu(rank))
    name, watts = [("hot", 400), ("cold", 200)][rank]
    app.sleep(0.2)
    app.launch(name, 0.01, watts, count=50)
    app.sleep(0.2)
    return recorder


def two_ranks(erg):
    return write(erg, rank_with_a_kernel(0), rank_with_a_kernel(1))


def two_hosts(erg, wall_ahead_s):
    """The same ranks on the hosts a and b. The wall clock of b is ahead."""
    second = rank_with_a_kernel(1, host="b", wall_ahead_s=wall_ahead_s)
    return write(erg, rank_with_a_kernel(0, host="a"), second)


def regions(erg):
    """Two steps with nested regions, and a range that begins inside a region and outlasts it."""
    node = Recorder()
    app = node.process(node.gpu())

    def step():
        with app.region("step"):
            for region, kernel, watts in ("heat", "hot", 400), ("cool", "cold", 200):
                app.sleep(0.001)
                with app.region(region):
                    app.launch(kernel, 0.01, watts, count=10)
                    app.sleep(0.02)
            app.sleep(0.001)

    app.launch("first", 0.001, 300, count=2)
    step()
    with app.region("brief"):
        app.sleep(0.001)
        app.start_range("long", 1)
        app.sleep(0.001)
    step()
    app.sleep(0.04)
    app.stop_range(1)
    return write(erg, node)


def callpaths(erg):
    """One kernel from two callers, three to one: 180 J and 60 J of 280 J."""
    node = Recorder()
    app = node.process(node.gpu())
    app.sleep(0.2)
    for _ in range(1000):
        app.launch("k", 150e-6, 400, count=3, callpath=("main", "often", "helper", "launch"))
        app.launch("k", 150e-6, 400, callpath=("main", "seldom", "launch"))
    app.sleep(0.2)
    return write(erg, node)


def host_loops(erg):
    """Kokkos loops on a CPU of 100 W: 40 J for polynomial, and 20 J for triad."""
    node = Recorder()
    node.package(watts=100)
    app = node.process()
    for _ in range(20):
        with app.region("compute"):
            app.host_loop("polynomial", 0.001, count=20)
        with app.region("memory"):
            app.host_loop("triad", 0.0005, count=20)
    return write(erg, node)


def unmeasured(erg):
    """20 launches on a machine without a sensor."""
    node = Recorder()
    node.process().launch("k", 0.001, count=20)
    return write(erg, node)


def self_joules(rows):
    """By stack, for the rows of `report --by region` or `--by callpath`."""
    stacks, frames = collections.Counter(), []
    for row in rows:
        frames[int(row["depth"]) :] = [row["name"]]
        stacks[tuple(frames)] += float(row["self_joules"] or 0)
    return stacks


def overlapping_groups(erg):
    """--regions-only: a second stream is idle, but its group stays open for most of each step."""
    recorder = Recorder(seconds=7)
    process = recorder.process(recorder.gpu(watts=100))
    process.sleep(0.3)
    for _ in range(60):
        with process.region("step"):
            process.launch("[kernels]", 0.04, stream=1, wait=False)
            process.launch("[kernels]", 0.01, 300, count=5)
        process.sleep(0.05)
    return write(erg, recorder)
