"""report --at-clock, and the curve of energy against slowdown."""

import csv
import json

import dipped
import pytest
import throttled
from conftest import Ergtrace
from dipped import FULL_MHZ, PRODUCT, STREAM
from generated import Recorder, write
from report_notes import codes

KERNELS = (PRODUCT, STREAM)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A recording of both kernels, and its number of steps."""
    erg = Ergtrace(tmp_path_factory.mktemp("mixed"))
    node, steps = dipped.run(KERNELS)
    write(erg, node)
    return erg, steps


def advice(erg, *words):
    return json.loads(erg.run("advise", "--format=json", *words).stdout)


def true_step(mhz):
    return sum(k.seconds(mhz) for k in KERNELS), sum(k.joules(mhz) for k in KERNELS)


def assert_predicts(row, column, truth, tolerance):
    assert row[column] == pytest.approx(truth, rel=tolerance)
    assert row[f"{column}_low"] <= truth <= row[f"{column}_high"]


def assert_adds_up(report):
    tops = sum(row["joules"] for row in report.rows if not row["depth"])
    assert tops == pytest.approx(report.data["at_clock"]["joules"], rel=1e-6)


def test_kernels_regions_and_the_total_are_predicted_between_the_clocks_of_dips(mixed):
    erg, steps = mixed
    kernels, regions = (erg.report("--at-clock=1500", "--by", by) for by in ("kernel", "region"))
    for kernel in KERNELS:
        for row in kernels[kernel.name], regions[f"step/in_{kernel.name}"]:
            assert_predicts(row, "seconds", steps * kernel.seconds(1500), 0.01)
            assert row["joules_low"] <= steps * kernel.joules(1500) <= row["joules_high"]
            assert row["usual_seconds"] == pytest.approx(steps * kernel.full_s, rel=0.01)
            assert (row["basis"], row["extrapolated"], row["mean_sm_mhz"]) == ("model", False, 1500)
    step_s, step_j = true_step(1500)
    assert_predicts(regions["step"], "joules", steps * step_j, 0.03)
    assert_predicts(kernels.data["at_clock"], "seconds", 0.8 + steps * step_s, 0.01)
    for report in kernels, regions:
        assert "[replay]" not in report
        assert_adds_up(report)
        assert codes(report) & {"clock_not_reached", "clock_extrapolated"} == set()


def test_every_format_says_that_it_is_a_model_and_where_it_extrapolates(mixed):
    erg, steps = mixed
    report = erg.report("--at-clock=900")
    assert {"clock_is_modelled", "clock_extrapolated"} <= codes(report)
    for kernel in KERNELS:
        assert_predicts(report[kernel.name], "seconds", steps * kernel.seconds(900), 0.15)
    text = erg.run("report", "--at-clock=900").stdout
    assert "Model at 900 MHz" in text
    assert [line[-1] for line in text.splitlines() if line.startswith("product")] == ["*"]
    table = erg.run("report", "--at-clock=900", "--format=csv")
    assert table.stdout.startswith("name,calls,seconds,joules,")
    rows = {row["name"]: row for row in csv.DictReader(table.stdout.splitlines())}
    assert (rows["stream"]["basis"], rows["stream"]["extrapolated"]) == ("model", "true")
    assert "no run at a set clock has checked" in " ".join(table.stderr.split())


def test_dips_do_not_count_as_the_programs_throttling(mixed):
    row = mixed[0].report()["product"]
    assert row["mean_sm_mhz"] == pytest.approx(FULL_MHZ, rel=0.01)
    assert row["throttle_loss_seconds"] == pytest.approx(0, abs=0.01)


def test_a_time_range_uses_the_evidence_of_the_whole_recording(mixed):
    row = mixed[0].report("--at-clock=1500", "--until=1s")["product"]
    assert row["seconds"] / row["usual_seconds"] == pytest.approx(FULL_MHZ / 1500, rel=0.01)
    assert row["calls"] == 120


@pytest.mark.parametrize(
    ("pace", "mhz", "step_s"),
    [
        ({"host_s": 0.002}, 1500, PRODUCT.seconds(1500) + 0.002),
        ({"period_s": 0.004}, 1500, 0.004),
        ({"period_s": 0.004}, 800, PRODUCT.seconds(800)),
    ],
    ids=["host waits", "gap takes up the delay", "gap is used up"],
)
def test_waiting_for_the_host_does_not_scale(erg, pace, mhz, step_s):
    node, steps = dipped.run([PRODUCT], **pace)
    write(erg, node)
    report = erg.report(f"--at-clock={mhz}")
    assert_predicts(report.data["at_clock"], "seconds", 0.8 + steps * step_s, 0.03)
    seconds = sum(row["seconds"] for row in report.rows)
    assert seconds == pytest.approx(report.data["at_clock"]["seconds"], rel=0.01)


def test_a_gap_that_the_deepest_dips_use_up_still_takes_up_delay(erg):
    node, steps = dipped.run(KERNELS, period_s=0.006)
    write(erg, node)
    whole = erg.report("--at-clock=1500").data["at_clock"]
    assert_predicts(whole, "seconds", 0.8 + steps * 0.006, 0.03)


def test_a_saving_that_is_mostly_idle_power_is_marked(erg):
    node, _ = dipped.run(KERNELS)
    node.processes[0].sleep(60)
    write(erg, node)
    report = erg.report("--at-clock=1500")
    assert report.data["at_clock"]["extrapolated"]
    assert report["[idle with context]"]["extrapolated"]
    assert not report["product"]["extrapolated"]


def test_a_gpu_is_idle_while_it_waits_for_one_that_loses_more(erg):
    slow = dipped.Kernel("product", 0.003, 1, 600)
    write(erg, dipped.run([slow], host="a")[0], dipped.run([STREAM], host="b")[0])
    report = erg.report("--at-clock=1500")
    whole = report.data["at_clock"]
    longer_s = sum(row["seconds"] - row["usual_seconds"] for row in report.rows)
    assert longer_s == pytest.approx(2 * (whole["seconds"] - whole["usual_seconds"]), rel=0.05)
    assert_adds_up(report)


def test_natural_swings_are_evidence_but_clocks_above_the_limits_are_out_of_reach(erg):
    node, truth = throttled.run()
    write(erg, node)
    lower = erg.report("--at-clock=1350")["product"]
    assert_predicts(lower, "seconds", truth["product"].megacycles / 1350, 0.02)
    for mhz, reason in ((1950, "throttled"), (2500, "no clock that high")):
        report = erg.report(f"--at-clock={mhz}")
        assert report["product"]["seconds"] == pytest.approx(truth["product"].seconds, rel=0.01)
        assert report["product"]["mean_sm_mhz"] < 1500
        assert "clock_not_reached" in codes(report)
        assert reason in report.notes


def test_hosts_add_their_energy_and_not_their_time_and_a_cpu_waits_longer(erg, mixed):
    nodes = [dipped.run(KERNELS, host=f"node{rank}", rank=rank)[0] for rank in range(2)]
    nodes[0].package(0, watts=50)
    write(erg, *nodes)
    one, two = (each.report("--at-clock=1500") for each in (mixed[0], erg))
    assert two["product"]["joules"] == pytest.approx(2 * one["product"]["joules"], rel=0.01)
    whole = two.data["at_clock"]
    assert whole["seconds"] == pytest.approx(one.data["at_clock"]["seconds"], rel=0.01)
    host = two["[host, for the extra time]"]
    extra_s = whole["seconds"] - whole["usual_seconds"]
    assert host["joules"] - host["usual_joules"] == pytest.approx(50 * extra_s, rel=0.01)
    assert_adds_up(two)


def test_the_curve_has_the_best_clock_and_limit_for_a_slowdown(mixed):
    erg, steps = mixed
    advised = advice(erg, "--slowdown=10%")
    found = advised["clock_curve"]
    full_s, full_j = true_step(FULL_MHZ)
    for point in found["clocks"]:
        seconds, joules = true_step(point["mhz"])
        slowdown, saving_j = seconds / full_s - 1, steps * (full_j - joules)
        assert 0 <= point["slowdown_low"] <= slowdown <= point["slowdown_high"]
        assert point["saving_low_joules"] <= saving_j <= point["saving_high_joules"]
    assert [found["clocks"][i]["extrapolated"] for i in (0, -1)] == [False, True]
    clock, limit = found["best_clock"], found["best_limit"]
    assert 1626 <= clock["mhz"] <= 1725  # 1626 MHz is truly 10% slower
    assert clock["slurm_command"] == f"srun --gpu-freq={clock['mhz']:.0f}"
    assert found["sustained_watts"] == pytest.approx(full_j / full_s, rel=0.04)
    true_s, true_j = true_step(limit["mhz"])
    assert limit["limit_watts"] == pytest.approx(true_j / true_s, rel=0.04)
    (finding,) = (row for row in advised["findings"] if row["name"] == "lower-clock")
    assert finding["saving_low_joules"] == clock["saving_low_joules"]
    assert f"--gpu-freq={clock['mhz']:.0f}" in finding["remedy"]
    text = erg.run("advise", "--slowdown=10%").stdout
    assert clock["command"] in text
    assert limit["command"] in text
    assert "No clock is sure to save 1% or more" in erg.run("advise", "--slowdown=0.1%").stdout


@pytest.mark.parametrize(
    ("conditions", "reason"),
    [
        ({"sm_mhz": 1980, "throttle_bits": 0}, "not timed at different SM clocks"),
        ({}, "no readings of the SM clock"),
    ],
)
def test_without_evidence_there_is_a_remedy_and_no_number(erg, conditions, reason):
    node = Recorder()
    app = node.process(node.gpu())
    app.gpu.conditions = conditions
    app.launch("product", seconds=0.002, watts=400, count=300)
    write(erg, node)
    result = erg.run("report", "--at-clock=1500", "--format=json", status=1)
    assert result.stdout == ""
    found = advice(erg)["clock_curve"]
    assert not found["known"]
    for message in result.stderr, found["reason"]:
        assert reason in message
        assert "record --replay" in message


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--at-clock=0", 2, "--at-clock"),
        ("--at-clock=fast", 2, "fast"),
        ("--at-clock=1500 --by=sensor", 2, "--by kernel or --by region"),
        ("--at-clock=1500 --each=step", 2, "not with --each"),
        ("--at-clock=15", 1, "at least 594"),
    ],
)
def test_bad_requests(mixed, flags, status, message):
    assert message in mixed[0].run("report", *flags.split(), status=status).stderr
