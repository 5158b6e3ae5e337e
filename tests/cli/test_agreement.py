"""The report and every export give a sensor the same energy and the same peak."""

import contextlib
import itertools
import json
import random
import sqlite3

import golden
import pytest
from generated import PERIOD_NS, START_NS, Recorder, write
from test_viewers import Perfetto

RANGES = [(), ("--since", "0.51", "--until", "3.33")]


def turbo_package(jitter_ns=0):
    """RAPL's limit is a long-term mean, which a CPU in turbo passes severalfold."""
    node = Recorder(seconds=5)
    cpu = node.package(0, watts=18, limit_w=15)
    cpu.load(0.6, 4.6, watts=70)
    generator, exact = random.Random(1), list(cpu.rows())
    inner = range(START_NS + PERIOD_NS, START_NS + node.end_ns())
    cpu.rows = lambda: [
        (channel, t_ns + generator.randint(0, jitter_ns) * (t_ns in inner), *rest)
        for channel, t_ns, *rest in exact
    ]
    return node, cpu


def sql_power(erg, *flags):
    erg.run("export", "--to", "sqlite", "-o", "runs.sqlite", *flags)
    with contextlib.closing(sqlite3.connect(erg.folder / "runs.sqlite")) as database:
        return database.execute("SELECT t_s, watts FROM power ORDER BY t_s").fetchall()


def test_a_package_far_above_its_limit_is_measured_in_full(erg):
    node, cpu = turbo_package()
    write(erg, node)
    row = erg.report("--by", "sensor")["cpu0"]
    assert (row["joules"], row["peak_watts"]) == pytest.approx((cpu.joules(), 70))
    power = sql_power(erg)
    assert len(power) == 250  # a steady counter keeps every step
    steps = itertools.pairwise([(0, 0), *power])
    assert sum((b[0] - a[0]) * b[1] for a, b in steps) == pytest.approx(cpu.joules())


@pytest.mark.parametrize("flags", RANGES)
@pytest.mark.parametrize("jitter_ns", [0, 9_000_000], ids=["steady", "jittered"])
def test_exports_have_the_reports_joules_and_peak(erg, jitter_ns, flags):
    recording = write(erg, turbo_package(jitter_ns)[0])
    row = erg.report("--by", "sensor", *flags)["cpu0"]
    expected = pytest.approx((row["joules"], row["peak_watts"]))
    assert row["peak_watts"] == pytest.approx(70, rel=0.1)

    counters = Perfetto(erg, recording, *flags).counters
    power = counters["cpu0 measured power"]
    peak_w = max(watts for _, watts in power)
    assert (counters["cpu0 energy"][-1][1], peak_w) == expected
    area_j = sum((b[0] - a[0]) * a[1] / 1e9 for a, b in itertools.pairwise(power))
    assert area_j == pytest.approx(row["joules"], rel=1e-3)

    assert max(watts for _, watts in sql_power(erg, *flags)) == pytest.approx(row["peak_watts"])

    erg.run("export", "--to", "html", "-o", "page.html", *flags)
    page, _ = json.JSONDecoder().raw_decode(golden.page_text(erg.folder / "page.html"))
    assert (page["sensors"][0]["joules"], page["sensors"][0]["peak_watts"]) == expected


def test_a_reading_that_the_report_rejects_is_in_no_curve(erg):
    node = Recorder(seconds=2)
    node.gpu(0, watts=100, limit_w=300).load(1, 1.02, watts=5000)
    recording = write(erg, node)
    assert erg.report("--by", "sensor")["gpu0"]["peak_watts"] == 100
    assert {watts for _, watts in Perfetto(erg, recording).counters["gpu0 measured power"]} == {100}
    assert {watts for _, watts in sql_power(erg)} == {100}
