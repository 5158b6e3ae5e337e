"""What a region is charged while another process holds its GPU."""

import pytest
from generated import START_NS, Recorder, to_ns, write


def shared_gpu(shared_s, **fields):
    """It idles at 100 W, and another process holds a context for the first `shared_s`."""
    node = Recorder()
    gpu = node.gpu(watts=100, **fields)
    gpu.samples += [("other_processes", START_NS + to_ns(s), 1) for s in range(shared_s)]
    return node, gpu, node.process(gpu)


def requests_beside(other_watts, shared_s, first_s=0.5, limit_w=700):
    """Eight requests of 1 s. Each works for half of it at 400 W, and waits at 100 W: 250 J. Another
    process holds a context for the first `shared_s`, and adds `other_watts` while we wait."""
    node, gpu, app = shared_gpu(shared_s, limit_w=limit_w)

    def wait(seconds):
        now_s = app.now_ns / 1e9
        if now_s + seconds <= shared_s:
            gpu.load(now_s, now_s + seconds, 100 + other_watts)
        app.sleep(seconds)

    wait(first_s)
    for _ in range(8):
        with app.region("request"):
            app.work(10, "tokens")
            wait(0.25)
            app.launch("k", seconds=0.5, watts=400)
            wait(0.25)
    wait(0.5)
    return node


@pytest.mark.parametrize(
    ("other_watts", "shared_s"),
    [(0, 5), (0, 20), (200, 5)],
    ids=["idle for a while", "idle throughout", "working for a while"],
)
def test_a_region_pays_for_its_waiting_but_not_for_another_process(erg, other_watts, shared_s):
    write(erg, requests_beside(other_watts, shared_s))
    rows = erg.report("--each", "request").rows
    assert [row["joules_per_unit"] for row in rows] == pytest.approx([25] * 8, rel=0.03)
    report = erg.report("--by", "region")
    assert report["request"]["waiting_joules"] == pytest.approx(8 * 50, rel=0.03)
    assert report.adds_up()
    early = erg.report("--by", "region", "--since", "0.5s", "--until", "2.5s")
    assert early["request"]["joules"] == pytest.approx(2 * 250, rel=0.03)


def test_a_card_that_idles_at_much_of_its_limit_is_still_seen_idle(erg):
    write(erg, requests_beside(0, 20, limit_w=350))
    assert erg.report("--by", "region")["request"]["joules"] == pytest.approx(8 * 250, rel=0.03)


@pytest.mark.parametrize("other_works", [False, True])
def test_a_long_launch_is_ours_unless_another_process_is_seen_to_work(erg, other_works):
    """One launch in each request takes ten times as long. Either it does more work, or the other
    process has the GPU for the extra time. That one then also works in every other pause."""
    node, gpu, app = shared_gpu(9)
    app.sleep(0.5)
    for i in range(16):
        with app.region("request"):
            app.launch("k", seconds=0.01, watts=400, count=10)
            app.launch("k", seconds=0.1, watts=400)
        if other_works and i % 2:
            gpu.load(app.now_ns / 1e9, app.now_ns / 1e9 + 0.3, 400)
        app.sleep(0.3)
    write(erg, node)
    request = erg.report("--by", "region")["request"]
    if other_works:
        assert request["joules_low"] < 16 * 44
        assert request["joules"] < 16 * 60
    else:
        assert request["joules"] == pytest.approx(16 * 80, rel=0.02)


def test_waiting_beside_a_process_that_never_rests_is_left_out_with_a_note(erg):
    write(erg, requests_beside(200, 20))
    report = erg.report("--by", "region")
    assert report["request"]["waiting_joules"] == 0
    assert "regions waited for 4.00 s on a shared GPU that was never seen idle" in report.notes
    assert report.adds_up()


def test_launches_that_were_long_and_not_preempted_stay_inside_their_intervals(erg):
    """The other process may be working, so the report gives it much of each long launch."""
    node, _, app = shared_gpu(6)
    app.sleep(0.3)
    for _ in range(80):
        for name, seconds, count in (("short", 0.004, 9), ("long", 0.02, 1)):
            with app.region(name):
                app.launch("k", seconds, 200, count)
            app.sleep(0.003)
    app.sleep(0.3)
    write(erg, node)
    long_j = 80 * 0.02 * 200
    for row, true_j in (
        (erg.report()["k"], long_j + 80 * 9 * 0.004 * 200),
        (erg.report("--by", "region")["long"], long_j),
    ):
        assert row["joules_low"] <= true_j <= row["joules_high"]
