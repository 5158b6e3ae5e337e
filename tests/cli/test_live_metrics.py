"""`record --prometheus`."""

import json
import os
import re
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

import pytest
import yaml
from conftest import BUILD, ROOT, wait_for
from fed import fed
from generated import Recorder, write
from promtool import promtool

AWKWARD = 'a "b"\\\nc'


def parse(text):
    promtool("check", "metrics", stdin=text)
    lines = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name.removeprefix("ergtrace_"): float(value) for name, value in lines}


def total(metrics, name):
    return sum(value for key, value in metrics.items() if re.match(name + r"(\{|$)", key))


def serve(erg, seconds, tenant_of, region_of=lambda number: "step"):
    """One request at a time: a prompt of 100 tokens, and then 3 more steps."""
    node = Recorder()
    app = node.process(node.gpu(0, watts=100))
    for number in range(int(seconds / 0.111)):
        app.request_begin(number, tenant_of(number))
        for step in range(4):
            with app.region(region_of(number)):
                app.serve(number, 1 if step else 100, 99 + step if step else 0, prefill=not step)
                app.launch("gemm", seconds=0.02 if step else 0.04, watts=400 if step else 600)
                app.work(1, "token")
        app.request_end(number, 100, 4)
        app.sleep(0.011)
    write(erg, node)


def feed(erg):
    return fed(BUILD, erg.folder / "ergtrace.erg", erg.folder / "live.erg", erg.folder / "metrics")


def test_counters_only_rise_and_agree_with_the_report(erg):
    serve(erg, 40, lambda number: AWKWARD if number % 3 else "shop")
    metrics = {}
    with feed(erg) as running:
        for seconds in range(8, 40, 6):
            running.fit_until(seconds)
            before, metrics = metrics, parse((erg.folder / "metrics").read_text())
            assert all(metrics[key] >= value for key, value in before.items())
    until = ("live.erg", "--until", f"{metrics['run_seconds_total']:.9f}s")
    step = erg.report(*until, "--by", "region")["step"]
    tenants = json.loads(erg.run("report", *until, "--by", "tenant", "--format", "json").stdout)
    shop = next(row for row in tenants["tenants"] if row["name"] == "shop")

    assert metrics["run_seconds_total"] > 30
    assert metrics["run_joules_total"] == pytest.approx(tenants["joules"])
    for parts in ("region_self_joules_total", "traced_process_joules_total"):
        assert total(metrics, parts) == pytest.approx(tenants["joules"])
    assert metrics['region_joules_total{region="step"}'] == pytest.approx(step["joules"], rel=0.02)
    assert metrics['region_work_total{region="step",unit="token"}'] == step["work"]
    assert metrics['tenant_joules_total{tenant="shop"}'] == pytest.approx(shop["joules"], rel=0.02)
    for tokens in ("input_tokens", "output_tokens"):
        assert metrics[f'tenant_{tokens}_total{{tenant="shop"}}'] == shop[tokens]
    assert metrics[r'tenant_joules_total{tenant="a \"b\"\\\nc"}'] > shop["joules"]


def test_series_are_bounded_and_still_add_up(erg):
    serve(erg, 50, lambda number: f"user {number}", lambda number: f"step {number}")
    with feed(erg) as running:
        running.fit_until(49, every=7)
    metrics = parse((erg.folder / "metrics").read_text())
    for name in ("region_joules_total", "region_work_total", "tenant_joules_total"):
        assert 200 <= sum(key.startswith(name) for key in metrics) <= 205
    assert metrics['tenant_joules_total{tenant="[others]"}'] > 0
    assert total(metrics, "region_self_joules_total") == pytest.approx(metrics["run_joules_total"])
    steps = total(metrics, "region_calls_total")
    assert total(metrics, "region_work_total") in (steps, steps - 1)  # the last may still be open


@pytest.mark.parametrize("name", ["live.erg", "li[v]e"])
def test_recording_that_was_moved_aside_still_runs_and_is_counted(erg, name):
    serve(erg, 20, lambda number: "shop")
    with fed(
        BUILD, erg.folder / "ergtrace.erg", erg.folder / name, erg.folder / "metrics"
    ) as first:
        first.fit_until(8)
        with fed(BUILD, erg.folder / "ergtrace.erg", erg.folder / name) as second:
            second.write_until(3)
        first.fit_until(19, every=11)
        (moved,) = erg.folder.glob("li*e.*.erg")
        report = erg.report(moved)
    metrics = parse((erg.folder / "metrics").read_text())
    assert report.data["running"]
    assert metrics["run_joules_total"] == pytest.approx(report.data["joules"])


def fits_of(recorder):
    """The running processes named ergtrace-fit below a recorder."""
    parents, fits = {}, set()
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            head, _, rest = path.read_text(errors="replace").rpartition(") ")
            state, parent, *_ = rest.split()
            parents[int(path.parent.name)] = int(parent)
            if head.endswith("(ergtrace-fit") and state != "Z":
                fits.add(int(path.parent.name))
    return {pid for pid in fits if recorder.pid in (parents[pid], parents.get(parents[pid]))}


def kill_fit(recorder):
    wait_for(lambda: fits_of(recorder))
    (pid,) = fits_of(recorder)
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: pid not in fits_of(recorder))


def test_recorder_serves_the_counters_also_after_a_kill_and_leaves_nothing(fake):
    def scrape():
        wait_for(lambda: b'region="turn"' in urlopen(url).read())
        return parse(urlopen(url).read().decode())

    steps = "device 0 repeat 100000 [ begin turn launch hot@400 10 2000 sync end ]"
    with fake.start_recording(steps, "-q", "--prometheus", "0") as recorder:
        try:
            url = recorder.stderr.readline().split()[-1]
            first = scrape()
            killed_s = time.monotonic()
            kill_fit(recorder)
            second = scrape()
            assert second["run_seconds_total"] < time.monotonic() - killed_s  # none of the past
            (fit,) = fits_of(recorder)
        finally:
            recorder.terminate()
    for metrics in (first, second):
        assert 0 < metrics['region_joules_total{region="turn"}'] <= metrics["run_joules_total"]
    assert not list(fake.folder.glob("ergtrace.erg/fit.cache*"))
    assert not Path(f"/proc/{fit}").exists()


def test_fit_that_keeps_dying_is_given_up(fake):
    with fake.start_recording("wait", "-q", "--prometheus", "0") as recorder:
        url = recorder.stderr.readline().split()[-1]
        for _ in range(4):
            kill_fit(recorder)
        assert "not started again" in recorder.stderr.readline()
        with pytest.raises(URLError, match="refused"):
            urlopen(url)
        recorder.communicate("\n")
    assert recorder.returncode == 0


def test_end_of_the_keeper_is_told_while_the_program_runs(fake):
    with fake.start_recording("wait", "-q", "--prometheus", "0") as recorder:
        recorder.stderr.readline()
        (fit,) = fits_of(recorder)
        keeper = re.search(r"PPid:\s*(\d+)", Path(f"/proc/{fit}/status").read_text())[1]
        os.kill(int(keeper), signal.SIGKILL)
        assert "without its metrics" in recorder.stderr.readline()
        _, rest = recorder.communicate("\n")
    assert "ergtrace-keeper" not in rest
    assert recorder.returncode == 0


def test_port_in_use_is_refused_before_the_run(fake):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = str(other.getsockname()[1])
        refused = fake.record("say ran", "--prometheus", port, status=1)
    assert port in refused.stderr
    assert not refused.stdout
    assert not (fake.folder / "ergtrace.erg").exists()
    assert "live fit" in fake.record("", "--prometheus", "0", "--no-live-fit", status=2).stderr


def test_dashboard_queries(tmp_path):
    per_10_s = {
        "run_joules_total{}": 4000,
        "run_seconds_total{}": 10,
        'region_joules_total{region="step"}': 3200,
        'region_self_joules_total{region="step"}': 1000,
        'region_margin_joules_total{region="step"}': 200,
        'region_work_total{region="step",unit="token"}': 800,
        'tenant_joules_total{tenant="shop"}': 2000,
        'tenant_output_tokens_total{tenant="shop"}': 500,
        'traced_process_joules_total{process="app",pid="7"}': 3000,
    }
    expected = {
        "Mean power": ("{}", 400),
        "Energy in this range": ("{}", 120000),
        "Power by region": ('{region="step"}', 100),
        "Energy per unit of work": ('{region="step",unit="token"}', 4),
        "Power by tenant": ('{tenant="shop"}', 200),
        "Energy per output token, by tenant": ('{tenant="shop"}', 4),
        "Power by process": ('{process="app",pid="7"}', 300),
        "Uncertainty of each region": ('{region="step"}', 0.0625),
    }
    values = {"instance": "n1", "__range": "5m", "__rate_interval": "1m"}
    panels = json.loads((ROOT / "deploy/grafana/dashboards/live.json").read_text())["panels"]
    test = {
        "interval": "10s",
        "input_series": [
            {"series": "ergtrace_" + name.replace("{", '{instance="n1",'), "values": f"0+{rise}x60"}
            for name, rise in per_10_s.items()
        ],
        "promql_expr_test": [
            {
                "expr": re.sub(r"\$(\w+)", lambda m: values[m[1]], panel["targets"][0]["expr"]),
                "eval_time": "10m",
                "exp_samples": [
                    dict(zip(("labels", "value"), expected[panel["title"]], strict=True))
                ],
            }
            for panel in panels
        ],
    }
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yaml")
