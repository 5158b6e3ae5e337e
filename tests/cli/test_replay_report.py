"""What a report makes of the holds and bursts of `record --replay`, on generated recordings."""

import contextlib
import json
import sqlite3
from dataclasses import replace

import golden
import pytest
from conftest import BUILD
from generated import START_NS, Recorder, write
from replayed import STEP, Kernel, Run, assert_intervals_hold, assert_true_energies, notes
from test_jobs import mpirun, needs_mpi


def facts(run, kind):
    return [fact for fact in run.node.facts if fact["fact"] == kind]


def test_bursts_are_weighed_by_duration_and_lose_their_baselines(erg):
    write(erg, Run().run().node)
    launches = erg.report("--by", "replay")
    for kernel, cold_share in zip(STEP, (1, 0.5, 0, 0), strict=True):
        row = launches[kernel.name]
        assert row["launch_joules"] == pytest.approx(kernel.joules, rel=0.03)
        assert abs(row["launch_joules"] - kernel.joules) < 2 * row["launch_joules_sd"]
        assert row["cold_share"] == pytest.approx(cold_share, abs=0.01)
        assert row["launch_seconds"] == pytest.approx(kernel.seconds)


def test_replayed_kernels_get_their_true_energy_and_pass_the_self_check(erg):
    run = Run().run()
    write(erg, run.node)
    report = erg.report()
    assert_true_energies(report, run, "replayed")
    assert report.data["self_check_ratio"] == pytest.approx(1, abs=0.02)
    assert notes(report) == {}
    assert erg.report().data == report.data  # from the cache
    text = erg.run("report").stdout
    assert f"--replay held the program for {run.held_s:.2f} s" in text
    ratio, sd = report.data["self_check_ratio"], report.data["self_check_sd"]
    assert sd < 0.05
    assert f"add up to {ratio:.2f} +- {1.96 * sd:.2f} of the measured" in text


def test_holds_are_in_the_replay_row_and_in_no_other(erg):
    run = Run()
    run.node.package(0, watts=50)
    with run.app.region("all"):
        run.run()
    write(erg, run.node)
    kernels, regions = erg.report(), erg.report("--by", "region")
    row = kernels["[replay]"]
    assert row["seconds"] == pytest.approx(run.held_s) == kernels.data["held_seconds"]
    assert row["joules"] == pytest.approx(run.joules["[replay]"], rel=0.02)
    assert kernels["[idle with context]"]["seconds"] == pytest.approx(0.8)
    assert {row["name"] for row in kernels.rows if row["name"][0] != "["} == {k.name for k in STEP}

    launches = sum(kernels[kernel.name]["calls"] for kernel in STEP)
    region = regions["all"]
    assert region["launches"] == launches
    assert region["waiting_seconds"] == pytest.approx(0.4)
    assert region["cpu_joules"] == pytest.approx(50 * (region["seconds"] - run.held_s))
    assert "holds_in_regions" in notes(regions)
    processes = erg.report("--by", "process")
    assert processes["app"]["calls"] == launches
    for report in (kernels, regions, processes):
        assert report["[replay]"]["joules"] == row["joules"]
        assert report.adds_up()
    assert not {"burst", "hash", "[replay]"} & {row["name"] for row in erg.csv("--by", "api")}


def test_two_sizes_with_one_name_and_grid_are_told_apart(erg):
    step = (Kernel("expert", 500e-6, 0.250), Kernel("other", 250e-6, 0.05))
    run = Run((*step, Kernel("expert", 300e-6, 0.030))).run()
    write(erg, run.node)
    launches = erg.report("--by", "replay").rows
    joules = [row["launch_joules"] for row in launches if row["name"] == "expert"]
    assert joules == pytest.approx([0.250, 0.030], rel=0.05)
    assert_true_energies(erg.report(), run, "replayed")


def test_a_range_without_holds_still_uses_the_bursts(erg):
    write(erg, Run().run().node)
    report = erg.report("--since", "0.5", "--until", "1.3")
    assert "[replay]" not in report
    assert report.data["held_seconds"] == 0
    for kernel in STEP:
        row = report[kernel.name]
        assert row["basis"] == "replayed"
        assert row["dynamic_joules"] / row["calls"] == pytest.approx(kernel.joules, rel=0.15)


def test_exports_agree_with_the_report(erg):
    write(erg, Run().run().node)
    report = erg.report()
    erg.run("export", "--to", "csv", "-o", "tables")
    erg.run("import", "tables", "-o", "copy.erg")
    assert erg.report("copy.erg").data == report.data

    erg.run("export", "--to", "sqlite", "-o", "runs.sqlite")
    with contextlib.closing(sqlite3.connect(erg.folder / "runs.sqlite")) as database:
        run = database.execute("SELECT held_seconds, self_check_ratio FROM runs").fetchone()
        joules = dict(database.execute("SELECT name, joules FROM kernels"))
        assert database.execute("SELECT count(*) FROM replayed_launches").fetchone() == (len(STEP),)
        assert database.execute("SELECT verdict FROM self_checks").fetchall() == [("passed",)]
    expected = pytest.approx((report.data["held_seconds"], report.data["self_check_ratio"]))
    assert run == expected
    assert joules == pytest.approx({row["name"]: row["joules"] for row in report.rows})

    erg.run("export", "--to", "html", "-o", "page.html")
    page, _ = json.JSONDecoder().raw_decode(golden.page_text(erg.folder / "page.html"))
    assert (page["held_seconds"], page["self_check_ratio"]) == expected
    assert {row["name"]: row["joules"] for row in page["kernels"]} == pytest.approx(joules)
    assert "[replay] " in erg.run("export", "--to", "folded", "-o", "-").stdout


def test_diff_leaves_out_the_replay_row_and_warns_of_the_holds(erg):
    write(erg, Run(replay=False).run().node, name="plain.erg")
    write(erg, Run().run().node, name="replay.erg")
    diff = json.loads(erg.run("diff", "plain.erg", "replay.erg", "--format", "json").stdout)
    assert "[replay]" not in {row["name"] for row in diff["rows"]}
    assert any("--replay" in note["text"] for note in diff["notes"])


def test_each_host_has_its_own_bursts(erg):
    other = [replace(kernel, name=f"other_{kernel.name}") for kernel in STEP]
    runs = [Run(step, host=f"n{i}", rank=i).run() for i, step in enumerate((STEP, other))]
    write(erg, *(run.node for run in runs))
    report = erg.report()
    for run in runs:
        assert_true_energies(report, run, "replayed")
    assert report["[replay]"]["seconds"] == pytest.approx(2 * report.data["held_seconds"])
    checks = erg.report("--by", "replay").data["self_checks"]
    assert [check["name"] for check in checks] == ["n0/gpu0", "n1/gpu0"]


@needs_mpi
def test_workers_under_mpi_measure_and_borrow_like_one_process(erg):
    write(erg, Run(STEP[2:]).run().node, name="trial.erg")
    step = [replace(kernel, replayed=kernel in STEP[:2]) for kernel in STEP]
    write(erg, *(Run(step, host=f"n{i}", rank=i).run().node for i in range(2)))
    words = ("report", "--by", "replay", "--format", "json", "--calibration", "trial.erg")
    serial = erg.run(*words).stdout
    assert "powers_borrowed" in serial
    assert mpirun(erg, "-n", "2", BUILD / "bin/ergtrace-mpi", *words).stdout == serial


@pytest.mark.parametrize(("factor", "verdict"), [(1.12, "widened"), (0.5, "withdrawn")])
def test_bursts_that_do_not_add_up_are_widened_or_withdrawn(erg, factor, verdict):
    step = [Kernel(k.name, k.seconds, k.joules, hot=(k.seconds, factor * k.joules)) for k in STEP]
    run = Run(step).run()
    write(erg, run.node)
    report = erg.report()
    assert report.data["self_check_ratio"] == pytest.approx(factor, abs=0.03)
    assert f"self_check_{verdict}" in notes(report)
    assert (report["streams_weights"]["basis"] == "replayed") == (verdict == "widened")
    assert_intervals_hold(report, run)


def relative_sd(erg, run, name):
    row = erg.report(write(erg, run.node, name=name), "--by", "replay").rows[0]
    return row["launch_joules_sd"] / row["launch_joules"]


def test_a_lone_burst_is_uncertain_although_the_fit_shows_no_noise(erg):
    step = (Kernel("only", 400e-6, 0.08),)
    lone = Run(step)
    for _ in range(40):  # starts and stops, which show the sensor's response
        lone.run_steps(70)
        lone.rest()
    assert 0.12 < relative_sd(erg, lone.run(rounds=1), "lone.erg") < 0.2
    assert relative_sd(erg, Run(step).run(rounds=12), "many.erg") < 0.04


def test_a_lone_burst_is_not_used_if_the_sensors_response_is_unknown(erg):
    write(erg, Run((Kernel("only", 400e-6, 0.08),)).run(rounds=1).node)
    assert "there were too few" in notes(erg.report())["bursts_unusable"]


def test_a_moving_clock_or_another_duration_widens_a_measurement(erg):
    step = [Kernel("one", 1e-3, 0.3)]
    steady = relative_sd(erg, Run(step).run(start_mhz=1980, end_mhz=1980), "steady.erg")
    moving = relative_sd(erg, Run(step).run(start_mhz=1980, end_mhz=1600), "moving.erg")
    longer = relative_sd(erg, Run(step).run(usual_ns=1_300_000), "longer.erg")
    assert steady < 0.04 < 0.12 < min(moving, longer)


@pytest.mark.parametrize("joules", [0.060, 0.090, 0.120])
def test_bursts_bound_a_launch_whose_duration_cannot_tell_hot_from_cold(erg, joules):
    unsure = Kernel("unsure", 200e-6, joules, hot=(200e-6, 0.040), cold=(200e-6, 0.120))
    run = Run((unsure, STEP[3])).run()
    write(erg, run.node)
    launch = erg.report("--by", "replay")["unsure"]
    assert launch["launch_joules_sd"] > 0.025
    report = erg.report()
    assert report["unsure"]["basis"] == "replayed"
    assert_intervals_hold(report, run)


def test_a_clock_that_the_gpu_reads_on_another_scale_is_no_change_of_clock(erg):
    run = Run().run(start_mhz=2090, end_mhz=2090)
    run.gpu.conditions["sm_mhz"] = 1980
    write(erg, run.node)
    launches = erg.report("--by", "replay")
    assert [row["sm_mhz"] for row in launches.rows] == pytest.approx([1980] * len(STEP))
    assert launches.data["self_check_ratio"] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("channel", ["buffered_mw", "energy_mj"])
def test_a_surge_after_each_hold_at_the_power_limit_does_not_blur_the_bursts(erg, channel):
    step = (Kernel("product", 1e-3, 0.55), Kernel("attention", 0.5e-3, 0.2))
    run = Run(step, gpu={"channel": channel})
    run.run_steps(700)
    for turn in range(24):
        mhz = (1700, 1900, 1800)[turn % 3]
        run.hold(turn % 2, start_mhz=mhz, end_mhz=mhz)
        run.run_steps(80, factor=1.4)
        run.run_steps(120)
    run.app.sleep(0.4)
    run.gpu.conditions |= {"sm_mhz": 1800, "throttle_bits": 4}
    write(erg, run.node)
    launches = erg.report("--by", "replay")
    for kernel in run.step:
        row = launches[kernel.name]
        assert row["launch_joules"] == pytest.approx(kernel.joules, rel=0.03)
        assert row["launch_joules_sd"] < 0.05 * kernel.joules
    assert "give this recording to --calibration" in notes(erg.report())["fit_poor"]


def test_a_burst_without_its_baseline_is_not_used(erg):
    write(erg, Run().run(baselines=False).node)
    launches = erg.report("--by", "replay")
    assert "in_place" not in launches
    assert launches["cached"]["cold_joules"] is None


@pytest.mark.parametrize("cause", ["another stream", "lost launches"])
def test_a_disturbed_burst_is_not_used(erg, cause):
    run = Run().run()
    spoiled = [fact for fact in facts(run, "burst") if fact["kernel"] == "in_place"][:2]
    for burst in spoiled:
        start_ns, end_ns = burst["t_ns"], burst["until_ns"]
        run.gpu.loads.append((start_ns - START_NS, end_ns - START_NS, 200))
        if cause == "another stream":
            run.app.kernels.append((start_ns, end_ns, "beside", "kernel", 1, 1, 1, 0, 0, 0, 0))
        else:
            run.node.fact("loss", t_ns=start_ns, until_ns=end_ns, process=0, count=1, cause="full")
    write(erg, run.node)
    row = erg.report("--by", "replay")["in_place"]
    assert (row["bursts"], row["launch_joules"]) == (2, pytest.approx(0.030, rel=0.05))


def test_more_targets_than_the_fit_has_columns_are_all_measured(erg):
    step = [Kernel(f"k{i}", 100e-6, 0.01 + 0.0001 * i) for i in range(290)]
    run = Run(step)
    for target in (*range(len(step)), *range(8)):  # a few twice, so that the fit sees its noise
        run.hold(target)
    run.app.sleep(0.4)
    write(erg, run.node)
    launches = erg.report("--by", "replay")
    for kernel in step:
        row = launches[kernel.name]
        assert abs(row["launch_joules"] - kernel.joules) < 2 * row["launch_joules_sd"] < 0.01


def test_kernels_that_were_left_out_are_listed_by_time_with_the_reason(erg):
    left_out = (
        Kernel("brief", 1e-4, 0.01, replayed=False),
        Kernel("long", 5e-4, 0.1, replayed=False),
    )
    run = Run((*STEP, *left_out)).run()
    for kernel, reason in (("brief", "no_room"), ("long", "shared_memory"), ("cached", "driver")):
        run.node.fact("refusal", process=0, kernel=kernel, reason=reason)
    write(erg, run.node)
    report = erg.report()
    text = notes(report)["kernels_not_replayed"]
    assert "37.5% of the time" in text
    assert text.index("long (it can reach memory") < text.index("brief (no room")
    assert "cached" not in text
    assert_intervals_hold(report, run)


@pytest.mark.parametrize("reason", ["hung", "faulted", "not_restored"])
def test_a_failed_burst_names_the_flag_that_leaves_its_kernel_out(erg, reason):
    symbol = "_ZN3cub9radix_topILi4E" + "Li8E" * 30 + "EEvv"
    node = Recorder(replay=True)
    node.process(node.gpu()).launch(symbol, 1, 300)
    node.fact("refusal", process=0, kernel=symbol, reason=reason)
    write(erg, node)
    report = erg.report("--by", "sensor")
    text = notes(report)[f"burst_{reason}"]
    word = text.split("`--replay-skip ")[1].rstrip("`")
    assert "radix_top" in word
    assert word in symbol
    assert not report.data["complete"]


def test_a_run_without_bursts_says_why(erg):
    node = Recorder(replay=True)
    node.process(node.gpu()).launch("hot", 1, 300)
    write(erg, node)
    assert "never ran steadily" in notes(erg.report())["replay_idle"]
    assert erg.report().data["self_check_ratio"] is None


HOSTILE = (0, -1, 1, 2**63 - 1, -(2**63))
NUMBERS = ("t_ns", "until_ns", "process", "ordinal", "repeats", "restored_bytes", "target")
NUMBERS += ("blocks", "threads", "kernel_ns", "usual_ns", "start_mhz", "end_mhz")


@pytest.mark.parametrize("value", HOSTILE)
def test_impossible_numbers_in_the_facts_give_no_wrong_figure(erg, value):
    run = Run().run(rounds=6)
    for fact, field in zip(facts(run, "burst")[::3], NUMBERS, strict=False):
        fact[field] = value
    for fact, field in zip(facts(run, "hold"), NUMBERS[:4], strict=False):
        fact[field] = value
    facts(run, "device")[0]["multiprocessors"] = value
    run.node.fact("refusal", process=value, kernel="", reason="nonsense")
    write(erg, run.node)
    report = erg.report()
    assert report.adds_up()
    assert 0 < report.data["held_seconds"] <= report.data["seconds"]
    assert_intervals_hold(report, run)


@pytest.mark.parametrize(
    ("seconds", "in_graph", "given", "advised"),
    [
        (200e-6, True, {}, {"--replay"}),
        (200e-6, False, {}, {"--replay", "--dither"}),
        (20e-6, False, {}, {"--replay"}),
        (200e-6, False, {"dither_percent": 10.0}, {"--replay"}),
        (200e-6, False, {"replay": True}, {"--dither"}),
        (200e-6, True, {"replay": True}, set()),
    ],
)
def test_the_note_on_split_energy_advises_what_can_act(erg, seconds, in_graph, given, advised):
    step = (Kernel("a", seconds, 100 * seconds), Kernel("b", seconds, 400 * seconds))
    run = Run(step, **{"replay": False} | given)
    run.run_steps(round(0.3 / seconds), in_graph)
    run.app.sleep(0.4)
    write(erg, run.node)
    advice = notes(erg.report())["split_by_time"].replace("--replay gave no figure", "")
    assert {flag for flag in ("--replay", "--dither") if flag in advice} == advised
