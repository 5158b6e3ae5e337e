"""The report and every export give a sensor the same energy and the same peak."""

import contextlib
import itertools
import json
import random
import sqlite3

import golden
import pytest
from generated import START_NS, Recorder, write
from test_viewers import Perfetto

RANGES = [(), ("--since", "0.51", "--until", "3.33")]


def turbo_package(period_ms, jitter_ns=0):
    """RAPL's limit is a long-term mean, which a CPU in turbo passes severalfold."""
    node = Recorder(seconds=5)
    cpu = node.package(0, watts=18, limit_w=15)
    cpu.period_ns = period_ms * 10**6
    cpu.load(0.6, 4.6, watts=70)
    generator, exact = random.Random(1), list(cpu.rows())
    inner = range(START_NS + 1, START_NS + node.end_ns())
    cpu.rows = lambda: [
        (channel, t_ns + generator.randint(0, jitter_ns) * (t_ns in inner), *rest)
        for channel, t_ns, *rest in exact
    ]
    return node, cpu


def sql_power(erg, *flags):
    erg.run("export", "--to", "sqlite", "-o", "runs.sqlite", *flags)
    with contextlib.closing(sqlite3.connect(erg.folder / "runs.sqlite")) as database:
        return database.execute("SELECT t_s, watts FROM power ORDER BY t_s").fetchall()


def area_j(power):
    return sum((b[0] - a[0]) * b[1] for a, b in itertools.pairwise([(0, 0), *power]))


@pytest.mark.parametrize("period_ms", [20, 100, 1000])
def test_a_package_far_above_its_limit_is_measured_in_full(erg, period_ms):
    node, cpu = turbo_package(period_ms)
    write(erg, node)
    row = erg.report("--by", "sensor")["cpu0"]
    assert (row["joules"], row["peak_watts"]) == pytest.approx((cpu.joules(), 70))
    power = sql_power(erg)
    assert len(power) == 5000 // period_ms  # a steady counter keeps every step
    assert area_j(power) == pytest.approx(cpu.joules())


@pytest.mark.parametrize(("period_ms", "steps"), [(20, 1), (20, 3), (20, 4), (100, 2), (1000, 3)])
def test_a_load_in_a_counters_last_steps_is_in_the_peak_and_the_curve(erg, period_ms, steps):
    calm_s, end_s = 20 * period_ms / 1000, (20 + steps) * period_ms / 1000
    node = Recorder(seconds=end_s)
    cpu = node.package(0, watts=50)
    cpu.period_ns = period_ms * 10**6
    cpu.load(calm_s, end_s, watts=250)
    write(erg, node)
    row, power = erg.report("--by", "sensor")["cpu0"], sql_power(erg)
    assert row["watts"] < row["peak_watts"] <= 250
    assert max(watts for _, watts in power) == pytest.approx(row["peak_watts"])
    assert area_j(power) == pytest.approx(cpu.joules())


def test_a_gap_is_not_averaged_into_the_readings_around_it(erg):
    node = Recorder(seconds=10)
    cpu = node.package(0, watts=300)
    cpu.load(1.04, 9, watts=100)
    cpu.lose_readings(1.04, 9)
    write(erg, node)
    power = sql_power(erg)
    assert [t_s for t_s, watts in power if watts != pytest.approx(300)] == [9]
    assert area_j(power) == pytest.approx(cpu.joules())


@pytest.mark.parametrize("flags", RANGES)
@pytest.mark.parametrize("jitter_ns", [0, 9_000_000], ids=["steady", "jittered"])
@pytest.mark.parametrize("period_ms", [20, 100, 1000])
def test_exports_have_the_reports_joules_and_peak(erg, period_ms, jitter_ns, flags):
    recording = write(erg, turbo_package(period_ms, jitter_ns)[0])
    row = erg.report("--by", "sensor", *flags)["cpu0"]
    expected = pytest.approx((row["joules"], row["peak_watts"]))
    assert row["peak_watts"] == pytest.approx(70, rel=0.1)

    counters = Perfetto(erg, recording, *flags).counters
    power = counters["cpu0 measured power"]
    peak_w = max(watts for _, watts in power)
    assert (counters["cpu0 energy"][-1][1], peak_w) == expected
    drawn_j = sum((b[0] - a[0]) * a[1] / 1e9 for a, b in itertools.pairwise(power))
    assert drawn_j == pytest.approx(row["joules"])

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
