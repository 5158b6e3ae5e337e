"""The cache of a running recording, on recordings that are fed faster than real time."""

import subprocess

import pytest
from conftest import BUILD
from fed import fed
from generated import Recorder, write

LIVE = "live.erg"


def train(erg, seconds, name_of=lambda step: "step"):
    """Steps of a quarter of a second, whose length keeps them off the edges of the ranges."""
    node = Recorder()
    node.package(0, watts=60, channel="instant_mw")
    app = node.process(node.gpu(0, watts=100))
    for step in range(int(seconds / 0.257)):
        with app.region(name_of(step)):
            with app.region("forward"):
                app.launch("cool", seconds=0.04, watts=250, count=2)
            app.launch("hot", seconds=0.11, watts=600)
            app.work(8, "sample")
            app.sleep(0.067)
    write(erg, node)


def feed(erg):
    return fed(BUILD, erg.folder / "ergtrace.erg", erg.folder / LIVE)


def cached(erg):
    return sorted((erg.folder / LIVE).glob("fit.cache@*/*-*"))


def assert_agree(live, final, rel=0.02):
    assert live.data["running"]
    assert not final.data["running"]
    assert live.data["joules"] == pytest.approx(final.data["joules"], rel=1e-9)
    assert live.adds_up()
    for row in final.rows:
        seen = live[row.get("path", row["name"])]
        assert seen["calls"] == row["calls"]
        assert seen["seconds"] == pytest.approx(row["seconds"], rel=1e-6)
        assert seen["joules"] == pytest.approx(row["joules"], rel=rel, abs=1)
        if seen.get("joules_low") is not None:
            assert seen["joules_low"] <= row["joules"] <= seen["joules_high"]


def test_live_figures_agree_with_the_final_ones(erg):
    train(erg, 60)
    spans = (["--until", "52s"], ["--since", "21.3s", "--until", "52s"])
    looks = [[*span, "--by", by] for span in spans for by in ("kernel", "region", "process")]
    with feed(erg) as running:
        running.fit_until(55)
        assert {file.suffix for file in cached(erg)} == {".settled", ".quick"}
        live = [erg.report(LIVE, *words) for words in looks]
        sensors = erg.report(LIVE, "--by", "sensor", "--until", "52s")
        last = erg.report(LIVE, "--last", "30s")
    for words, report in zip(looks, live, strict=True):
        assert_agree(report, erg.report(LIVE, *words))
    assert live[1]["step"]["work"] == erg.report(LIVE, *looks[1])["step"]["work"]
    assert "never ended" not in live[1].notes
    final = erg.report(LIVE, "--by", "sensor", "--until", "52s")
    for column in ("joules", "seconds", "peak_watts", "p99_watts"):
        assert sensors["gpu0"][column] == pytest.approx(final["gpu0"][column])
    assert last.data["seconds"] == pytest.approx(30)

    erg.report(LIVE)
    assert not cached(erg)


def test_look_continues_from_the_cache_without_a_live_fit(erg):
    train(erg, 40)
    with feed(erg) as running:
        running.write_until(30)
        erg.report(LIVE)
        (first,) = cached(erg)
        written = first.stat().st_mtime_ns
        running.write_until(35)
        live = erg.report(LIVE)
        assert [file.suffix for file in cached(erg)] == [".settled", ".quick"]
        assert first.stat().st_mtime_ns == written

        first.write_bytes(first.read_bytes()[:-1] + b"?")
        assert erg.report(LIVE)["hot"]["joules"] == pytest.approx(live["hot"]["joules"], rel=0.01)
    assert_agree(live, erg.report(LIVE, "--until", f"{live.data['seconds']:.9f}s"))


def test_launches_that_arrive_late_outdate_the_cache(erg):
    train(erg, 40)
    with feed(erg) as running:
        running.fit_until(24)
        running.say("hold")
        running.fit_until(30)
        without = erg.report(LIVE, "--until", "29s")
        running.say("release")
        live = erg.report(LIVE, "--until", "29s")
    assert without["hot"]["calls"] < live["hot"]["calls"]
    assert_agree(live, erg.report(LIVE, "--until", "29s"))


def test_silence_of_a_process_without_launches_is_untraced_only_while_it_lasts(erg):
    node = Recorder()
    app = node.process(node.gpu(0, watts=100))
    app.launch("hot", seconds=0.1, watts=600, count=50)
    app.sleep(60)
    app.launch("hot", seconds=0.1, watts=600, count=50)
    write(erg, node)
    with feed(erg) as running:
        running.fit_until(9)
        running.say("stall")
        running.fit_until(57, every=6)
        assert erg.report(LIVE)["[untraced]"]["seconds"] == pytest.approx(57 - 30 - 9, abs=1)
        running.say("release")
        running.write_until(60)
        live = erg.report(LIVE, "--until", "58s")
    assert_agree(live, erg.report(LIVE, "--until", "58s"))


def test_quick_fit_separates_a_tight_loop_by_the_history(erg):
    """Two seconds alone say nothing about such kernels."""
    (erg.folder / "ergtrace.erg").mkdir()
    simulate = [BUILD / "benchmarks/simulate", "28", erg.folder / "ergtrace.erg", "2000"]
    subprocess.run(simulate, check=True, capture_output=True)
    with feed(erg) as running:
        running.fit_until(27)
        live = erg.report(LIVE, "--since", "24s", "--until", "26s")
    whole = erg.report(LIVE)
    alone = erg.report(LIVE, "--since", "24s", "--until", "26s")

    def mean_miss_w(report):
        kernels = [row for row in whole.rows if row["kind"] == "kernel"]
        return sum(abs(report[k["name"]]["watts"] - k["watts"]) for k in kernels) / len(kernels)

    assert mean_miss_w(live) < mean_miss_w(alone) / 3


def test_history_is_dropped_when_a_power_changes_in_a_tight_loop(erg):
    """The readings show only the sum, so they cannot say whose power it was."""
    node = Recorder()
    app = node.process(node.gpu(0, watts=100))
    for _ in range(24):
        app.launch("steady", seconds=0.4, watts=400)
        app.launch("changes", seconds=0.4, watts=250)
        app.sleep(0.2)
    for _ in range(4000):
        app.launch("steady", seconds=0.001, watts=400)
        app.launch("changes", seconds=0.001, watts=550)
    write(erg, node)
    with feed(erg) as running:
        running.fit_until(31)
        live = erg.report(LIVE, "--since", "27s", "--until", "30s")
    for name, watts in (("steady", 400), ("changes", 550)):
        row = live[name]
        assert row["joules_low"] < watts * row["seconds"] < row["joules_high"]


def test_old_ranges_are_joined_and_their_brief_regions_retired(erg):
    train(erg, 1000, name_of=lambda step: f"step {step}")
    with feed(erg) as running:
        running.fit_until(700, every=25)
        count = len(cached(erg))
        running.fit_until(1000, every=25)
        assert len(cached(erg)) <= count + 1
        live = erg.report(LIVE, "--by", "region")
        kernels = erg.report(LIVE)
    assert live.adds_up()
    assert "(further regions)" in live
    assert "regions_retired" in {note["code"] for note in live.data["notes"]}
    steps = sum(row["calls"] for row in live.rows if not row["depth"] and row["name"][0] != "[")
    assert steps == pytest.approx(kernels["hot"]["calls"], abs=1)
    assert kernels["hot"]["watts"] == pytest.approx(600, rel=0.01)
