"""Looks at a recording that still runs."""

import os
import shutil
import signal

import pytest
from conftest import wait_for
from generated import Recorder, write
from report_notes import codes

FOREVER = "device 0 repeat 100000 [ launch hot@400 10 2000 sync ]"


@pytest.fixture
def running(fake):
    with fake.start_recording(FOREVER, "-q") as recorder:
        try:
            fake.wait_until_recorded("hot")
            wait_for(lambda: fake.report().calls_of("hot") > 200)
            yield recorder
        finally:
            recorder.terminate()


def test_running_recording_says_so_and_its_figures_do_not_change_later(fake, running):
    live = fake.report()
    assert live.data["running"]
    assert not live.data["complete"]
    assert "recording_running" in codes(live)
    assert not codes(live) & {"recording_cut_off", "trace_cut_off", "launches_pending"}
    assert live.adds_up()
    assert "(running)" in fake.run("report").stdout
    assert fake.report("--by", "host").rows[0]["status"] == "running"
    assert not (fake.folder / "ergtrace.erg/fit.cache").exists()

    running.terminate()
    running.wait()
    final = fake.report("--until", f"{live.data['seconds']:.9f}s")
    assert not final.data["running"]
    assert live.data["joules"] == pytest.approx(final.data["joules"], rel=1e-6)
    assert live["hot@400"]["calls"] == final["hot@400"]["calls"]
    assert live["hot@400"]["joules"] == pytest.approx(final["hot@400"]["joules"], rel=0.02)


def test_killed_recorder_and_a_copy_do_not_run(fake, running):
    shutil.copytree(fake.folder / "ergtrace.erg", fake.folder / "copy.erg")
    assert not fake.report("copy.erg").data["running"]
    program = fake.report("--by", "process").rows[0]["pid"]
    running.kill()
    running.wait()
    os.kill(program, signal.SIGKILL)
    killed = fake.report()
    assert not killed.data["running"]
    assert "recording_cut_off" in codes(killed)


def test_last_selects_the_end_of_the_run(erg):
    node = Recorder()
    app = node.process(node.gpu(0, watts=100))
    app.launch("early", seconds=0.5, watts=400, count=2)
    app.launch("late", seconds=0.5, watts=300, count=2)
    write(erg, node)
    last = erg.report("--last", "1s")
    assert last.data["seconds"] == pytest.approx(1)
    assert last.data["joules"] == pytest.approx(300, rel=0.01)
    assert last.calls_of("early") == 0
    assert erg.report("--last", "1h").data["joules"] == erg.report().data["joules"]
    assert "only one" in erg.run("report", "--last", "1s", "--since", "1s", status=2).stderr


@pytest.mark.parametrize(
    ("seconds", "wall_ahead_s", "counted_s"),
    [(2, 0, 0), (7, 0, 1), (2, 6, 2), (8, -60, 2)],
    ids=["ended long before", "ended within", "started late", "wrong wall clock"],
)
def test_last_leaves_out_the_time_after_a_host_ended(erg, seconds, wall_ahead_s, counted_s):
    nodes = [Recorder("n0", 0, ranks=2), Recorder("n1", 1, wall_ahead_s=wall_ahead_s, ranks=2)]
    for rank, node in enumerate(nodes):
        app = node.process(node.gpu(rank, watts=100))
        app.launch("k", seconds=0.5, watts=300, count=2 * (seconds if rank else 8))
    write(erg, *nodes)
    last = erg.report("--last", "2s")
    assert last.data["seconds"] == pytest.approx(2)
    assert last.data["joules"] == pytest.approx(300 * (2 + counted_s), rel=0.01)


def test_range_with_few_instances_warns_of_its_joules_per_unit(erg):
    node = Recorder()
    app = node.process(node.gpu(0, watts=100))
    for _ in range(50):
        with app.region("step"):
            app.launch("hot", seconds=0.1, watts=400)
            app.work(1, "batch")
    write(erg, node)
    assert "work_cut_by_range" in codes(erg.report("--by", "region", "--last", "0.35s"))
    assert "work_cut_by_range" not in codes(erg.report("--by", "region", "--last", "4s"))


def test_waiting_between_brief_launches_has_the_interval_of_unseen_idle_power(erg):
    node = Recorder()
    app = node.process(node.gpu(0, watts=100))
    for _ in range(1500):
        app.launch("hot", seconds=0.0016, watts=500)
        with app.region("wait"):
            app.sleep(0.0004)
    write(erg, node)
    wait = erg.report("--by", "region")["wait"]
    assert wait["joules_low"] < 1500 * 0.0004 * 100 < wait["joules_high"]
    assert wait["basis"] != "measured"
