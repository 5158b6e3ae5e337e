"""Reports of generated recordings whose tracing was stopped and started."""

import json
from contextlib import contextmanager

import pytest
from generated import NS_PER_S, Recorder, write

IDLE_W, STEP_W, STEP_S = 100, 300, 0.05


def switch(app, on):
    app.recorder.fact("switch", app.now_ns / NS_PER_S, on=on)
    app.recorder.fact("tracing", app.now_ns / NS_PER_S, process=app.number, on=on)


@contextmanager
def stopped(app):
    """The launches in it draw power, but neither they nor the marks are recorded."""
    switch(app, False)
    kernels, marks = len(app.kernels), len(app.marks)
    yield
    del app.kernels[kernels:], app.marks[marks:]
    switch(app, True)


def program():
    node = Recorder()
    app = node.process(node.gpu(0, IDLE_W))
    app.sleep(0.5)
    return node, app


def finish(erg, node):
    node.processes[0].sleep(0.5)
    write(erg, node)


def test_hundreds_of_stops_bill_nothing_to_kernels_or_idle(erg):
    node, app = program()
    for _ in range(200):
        for _ in range(6):
            with app.region("step"):
                app.launch("traced", STEP_S, STEP_W)
                app.work(10, "tokens")
        with stopped(app):
            app.launch("hidden", 0.213, 650)
    finish(erg, node)
    report = erg.report()
    traced_j = 1200 * STEP_S * STEP_W
    assert report["traced"]["joules"] == pytest.approx(traced_j, rel=0.01)
    assert report["traced"]["joules_low"] <= traced_j <= report["traced"]["joules_high"]
    assert report["[untraced]"]["joules"] == pytest.approx(200 * 0.213 * 650, rel=0.01)
    assert report["[idle with context]"]["joules"] == pytest.approx(IDLE_W, rel=0.15)
    assert report.adds_up()
    assert "tracing was stopped for 42.6 s" in report.notes
    per_token = erg.report("--by", "region")["step"]["joules_per_unit"]
    assert per_token == pytest.approx(STEP_S * STEP_W / 10, rel=0.01)


def test_a_process_that_traces_again_late_is_no_neighbour(erg):
    node, app = program()
    late = node.process(app.gpu)
    node.fact("tracing", 0.5, process=late.number, on=False)
    with stopped(app):
        app.launch("hidden", 1, 500)
    app.gpu.load(1.5, 2, 500)
    node.fact("tracing", 2, process=late.number, on=True)
    app.sleep(0.5)
    app.launch("traced", 1, STEP_W)
    finish(erg, node)
    report = erg.report()
    assert "[idle or other processes]" not in report
    assert report["[untraced]"]["joules"] == pytest.approx(750, rel=0.02)


def test_a_rank_that_is_stopped_leaves_the_fit_of_another_on_its_gpu(erg):
    node, app = program()
    other = Recorder(rank=1, seconds=3)
    switch(other.process(app.gpu), False)
    app.launch("traced", 2, STEP_W)
    write(erg, node, other)
    report = erg.report()
    assert "[idle or other processes]" in report
    assert report["traced"]["watts"] == pytest.approx(STEP_W, rel=0.05)


def test_an_instance_that_a_stop_cuts_is_incomplete(erg):
    node, app = program()
    for is_cut in (False, True, False):
        with app.region("step"):
            app.launch("k", 0.5, STEP_W)
            if is_cut:
                with stopped(app):
                    app.launch("k", 0.5, STEP_W)
        app.sleep(0.01)
    finish(erg, node)
    rows = [row for row in erg.report("--each", "step").rows if row["name"] == "step"]
    assert [row["complete"] for row in rows] == [True, False, True]
    assert rows[1]["joules"] == pytest.approx(STEP_W, rel=0.05)


def test_joules_per_token_of_a_server_count_only_the_stretches(erg):
    """Requests of 10 steps come one after another, and each stop cuts two of them."""
    node, app = program()
    steps = iter(range(10**6))

    def serve(count):
        for _ in range(count):
            request, position = divmod(next(steps), 10)
            if position == 0:
                app.request_begin(request)
            with app.region("step"):
                app.serve(request, *((1, 19 + position) if position else (20, 0)))
                app.launch("model", STEP_S, STEP_W)
            if position == 9:
                app.request_end(request, 20, 10)

    for _ in range(8):
        serve(43)
        with stopped(app):
            serve(121)
    serve(48)
    finish(erg, node)
    data = json.loads(erg.run("report", "--by", "request", "--format", "json").stdout)
    step_j = STEP_S * STEP_W
    assert data["serving"]["joules_per_output_token"] == pytest.approx(step_j, rel=0.02)
    assert data["serving"]["joules_per_successful_query"] == pytest.approx(10 * step_j, rel=0.1)
    assert data["serving"]["output_tokens_per_second"] == pytest.approx(1 / STEP_S, rel=0.02)
    rows = [row for row in data["requests"] if row["kind"] == "request"]
    assert {row["complete"] for row in rows} == {True, False}
    for row in rows:
        assert row["joules_per_output_token"] == pytest.approx(step_j, rel=0.1)
        assert row["calls"] == 10 or not row["complete"]


def test_diff_warns_that_rows_cover_only_the_stretches(erg):
    for name in ("a.erg", "b.erg"):
        node, app = program()
        app.launch("k", 0.5, STEP_W)
        with stopped(app):
            app.launch("k", 0.5, STEP_W)
        write(erg, node, name=name)
    assert "tracing was stopped" in erg.run("diff", "a.erg", "b.erg").stdout
