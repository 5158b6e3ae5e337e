"""`record --regions-only`, through the real preloaded library, and the note on tracing's cost."""

import random
import re
import sys

import llm_server
import pytest
import scenarios
from conftest import APP, BUILD, ROOT
from generated import COLUMNS, Recorder, write
from report_notes import codes

IDLE_W = 120  # of the fake GPU, with a context


def record(fake, steps, *flags, **options):
    fake.record(steps, "--regions-only", *flags, **options)
    return fake.report("--by", "region")


def is_busy_for(row, seconds):
    """A group also holds the gaps that a slow host leaves, and has a few microseconds of error."""
    return row["launch_seconds"] >= 0.999 * seconds


def events_of(fake, kind):
    """The start and end, in seconds, of each `dump` line of that kind."""
    lines = re.findall(rf"^ *(\S+) {kind} +(?:duration_ns=(\d+))?", fake.run("dump").stdout, re.M)
    return [(float(start), float(start) + int(ns or 0) / 1e9) for start, ns in lines]


def test_work_that_runs_later_belongs_to_its_region(fake):
    step = "begin hot launch a@500 4 25000 end begin cold launch b@100 6 25000 end"
    steps = f"device 0 sleep 200 repeat 10 [ {step} ] sync sleep 200"
    report = record(fake, steps, env={"FAKE_QUIRKS": "deep-queue"})
    assert report["hot"]["joules"] == pytest.approx(1.0 * (500 + IDLE_W), rel=0.06)
    assert report["cold"]["joules"] == pytest.approx(1.5 * (100 + IDLE_W), rel=0.06)
    assert report.adds_up()
    assert report.data["complete"]
    assert "kernels_grouped" in codes(report)
    kernels = fake.report()
    assert kernels["[kernels in hot]"]["seconds"] == report["hot"]["launch_seconds"]
    assert "a@500" not in kernels


def test_needs_no_cupti_and_times_few_groups(fake):
    steps = "device 0 begin step launch k 5000 1 end sync"
    report = record(fake, steps, env={"ERGTRACE_CUPTI": "/nowhere"})
    assert report.data["complete"]
    assert 1 <= report["step"]["launches"] < 500
    assert is_busy_for(report["step"], 0.005)


@pytest.mark.parametrize("route", ["dlsym", "lookup", "per-thread", "cooperative", "dependent"])
def test_every_route_is_timed(fake, route):
    report = record(fake, f"device 0 route {route} begin step launch k 20 1000 end sync")
    assert is_busy_for(report["step"], 0.02)


def test_a_capture_is_left_alone_and_its_graph_is_timed(fake):
    # The first kernel's events are polled during the capture, which aborts if it was invalidated.
    steps = "device 0 launch k 1 30000 begin step graph g 16 100 end sync"
    assert is_busy_for(record(fake, steps)["step"], 0.16)


def test_a_copy_alone_is_a_group(fake):
    assert record(fake, "device 0 begin load copy 64 end sync")["load"]["launches"] == 1


def test_threads_on_one_stream_keep_their_own_work(fake):
    worker = "spawn 1 [ device 0 begin worker launch k 1 20000 end ]"
    report = record(
        fake, f"device 0 begin main launch k 1 10000 {worker} launch k 1 10000 end sync"
    )
    assert is_busy_for(report["worker"], 0.02)
    assert is_busy_for(report["main"], 0.02)


def test_a_thread_without_regions_is_in_those_of_the_main_thread(fake):
    worker = "spawn 1 [ device 0 launch k 1 20000 ]"
    report = record(fake, f"device 0 begin a {worker} end begin b {worker} end sync")
    assert [report[name]["launches"] for name in "ab"] == [1, 1]
    assert all(is_busy_for(report[name], 0.02) for name in "ab")


def test_tasks_that_take_turns_keep_their_own_work(fake):
    program = (sys.executable, ROOT / "tests/programs/tasks.py", "asyncio")
    fake.run("record", "--regions-only", *program)
    report = fake.report("--by", "region")
    # Another task launches between any two of these, so each launch is a group.
    for name, launches in ("main/a", 3), ("main/b", 5):
        assert report[name]["launches"] - report[f"{name}/inner"]["launches"] == launches


def test_a_quiet_stream_ends_its_group(fake):
    with fake.start_recording("device 0 launch k 1 1000 wait", "--regions-only") as recorder:
        fake.wait_until_recorded("[kernels]")
        recorder.communicate("\n")
    assert fake.report()["[kernels]"]["calls"] == 1


@pytest.mark.parametrize(("kind", "groups"), [("blocking", 3), ("non-blocking", 2)])
def test_no_group_stays_open_while_its_stream_waits_for_the_legacy_one(fake, kind, groups):
    launch = "launch k 1 100"
    record(fake, f"device 0 {launch} stream {kind} {launch} stream legacy {launch} sync")
    assert fake.report()["[kernels]"]["calls"] >= groups


def test_streams_and_contexts_may_end(fake):
    step = "begin step launch k 1 5000 end sync"
    steps = f"repeat 3 [ device 0 {step} stream blocking {step} stream destroy release 0 ]"
    report = record(fake, steps)
    assert report["step"]["launches"] == 6
    assert is_busy_for(report["step"], 0.03)
    assert "launches_untimed" not in codes(report)


def test_a_release_that_is_not_the_last_loses_no_group(fake):
    steps = "device 0 begin step launch k 1 100000 device 0 release 0 launch k 1 1000 end sync"
    report = record(fake, steps)
    assert is_busy_for(report["step"], 0.101)
    assert "launches_untimed" not in codes(report)


def test_an_event_of_the_program_ends_a_group(fake):
    report = record(fake, "device 0 begin step repeat 20 [ launch k 1 10 event ] end")
    assert report["step"]["launches"] == 20


def test_a_group_resumes_after_a_brief_wait(fake):
    report = record(fake, "device 0 begin step repeat 2000 [ launch k 1 5 stream sync ] end")
    assert report["step"]["launches"] < 1000
    assert is_busy_for(report["step"], 0.01)


@pytest.mark.parametrize(
    "turn",
    [
        "launch k 1 5 stream sync sleep 2",
        "launch k 1 5 stream sync event",
        "launch k 1 5 stream sync begin inner end",
    ],
    ids=["idle", "event", "region"],
)
def test_a_group_does_not_resume_after_anything_else(fake, turn):
    assert record(fake, f"device 0 begin step repeat 20 [ {turn} ] end")["step"]["launches"] == 20


def test_a_group_does_not_resume_while_another_stream_works(fake):
    polls = "stream non-blocking begin poll repeat 20 [ launch k 1 5 stream sync ] end"
    report = record(fake, f"device 0 stream non-blocking launch k 1 1500000 {polls} sync")
    assert report["poll"]["launches"] == 20


def test_a_group_resumes_once_the_other_stream_has_been_waited_for(fake):
    other = "stream non-blocking launch k 1 5 stream sync stream legacy"
    step = f"{other} repeat 10 [ launch k 1 5 stream sync ]"
    assert record(fake, f"device 0 begin step repeat 100 [ {step} ] end")["step"]["launches"] < 700


@pytest.mark.parametrize("inside", ["sync", "stream sync", "begin inner end", "event"])
def test_a_profiler_may_call_back_from_inside_a_launch(fake, inside):
    steps = f"device 0 hook [ {inside} ] begin step launch k 3 1000 end sync"
    assert is_busy_for(record(fake, steps, app=BUILD / "tests/profiled_app")["step"], 0.003)


def test_a_late_trace_finds_the_clock_behind_queued_work(fake):
    # The second kernel is launched after 0.3 s, and waits for the first until 1.3 s.
    steps = "device 0 launch k 1 1300000 sleep 300 launch k 1 500000 sync"
    record(fake, steps, "--delay", "0.25")
    assert events_of(fake, "kernel")[-1][0] > 0.8


def test_a_clock_that_drifted_while_the_gpu_was_idle_delays_no_group(fake):
    steps = "device 0 launch k 1 100 sync sleep 1500 begin step launch k 1 100 end sync sleep 50"
    record(fake, steps, env={"FAKE_QUIRKS": "fast-events"})
    assert events_of(fake, "kernel")[-1][0] <= events_of(fake, "leave")[0][0]


def test_each_gpu_gets_its_own_groups(fake):
    steps = "begin step device 0 launch k 1 200000 device 1 launch k 1 200000 end sync"
    assert is_busy_for(record(fake, steps, env={"FAKE_GPU_COUNT": "2"})["step"], 0.4)
    devices = re.findall(r"^ *\S+ kernel .* device=(\d+)", fake.run("dump").stdout, re.M)
    assert sorted(devices) == ["0", "1"]


def test_a_forked_child_that_exits_loses_nothing(fake):
    report = record(fake, "device 0 begin step launch k 1 5000 fork exit end sync")
    assert is_busy_for(report["step"], 0.005)


def test_without_the_library_kernels_are_traced_and_a_note_says_why(fake):
    steps = ["device", "0", "launch", "k", "3", "100", "sync"]
    fake.run("record", "--regions-only", "env", "-u", "LD_PRELOAD", APP, *steps)
    report = fake.report()
    assert report["k"]["calls"] == 3
    assert "--regions-only was ignored in one process" in report.notes


@pytest.mark.parametrize("flag", ["--no-regions", "--dither", "--replay", "--callpaths", "--api"])
def test_options_that_need_kernels_are_refused(fake, flag):
    assert flag in fake.run("record", "--regions-only", flag, "--", "true", status=2).stderr


def test_diff_says_that_only_one_side_traced_kernels(fake):
    steps = "device 0 begin step launch k 10 1000 end sync"
    fake.record(steps, "-o", "traced.erg")
    fake.record(steps, "-o", "grouped.erg", "--regions-only")
    assert "--regions-only" in fake.run("diff", "traced.erg", "grouped.erg").stdout


@pytest.mark.parametrize(
    ("kernel_s", "gap_s", "name", "warned"),
    [
        (4e-6, 8e-6, "k", True),
        (12e-6, 0, "k", False),
        (100e-6, 100e-6, "k", False),
        (4e-6, 8e-6, "[kernels]", False),
    ],
    ids=["launch-bound", "queued", "long-kernels", "groups"],
)
def test_note_where_tracing_slowed_the_run(erg, kernel_s, gap_s, name, warned):
    recorder = Recorder(seconds=1)
    process = recorder.process(recorder.gpu())
    for _ in range(round(0.4 / (kernel_s + gap_s))):
        process.launch(name, kernel_s)
        process.sleep(gap_s)
    write(erg, recorder)
    assert ("tracing_slowed" in codes(erg.report())) == warned


def test_the_note_is_only_for_cuda(erg):
    recorder = Recorder(seconds=1)
    process = recorder.process(recorder.gpu())
    for _ in range(33000):
        process.launch("k", 4e-6)
        process.sleep(8e-6)
    # As the probe numbers the launches of OpenCL, Level Zero and HIP.
    at = COLUMNS["kernels"].split(",").index("correlation")
    process.kernels = [(*row[:at], row[at] | 1 << 32, *row[at + 1 :]) for row in process.kernels]
    write(erg, recorder)
    assert "tracing_slowed" not in codes(erg.report())


def test_pauses_of_dither_are_not_the_cost_of_tracing(erg):
    recorder = Recorder(seconds=2)
    process = recorder.process(recorder.gpu())
    for _ in range(700):
        process.launch("k", 20e-6, count=50)
        process.launch("ergtrace_pause", 200e-6, kind="pause")
    write(erg, recorder)
    assert "tracing_slowed" not in codes(erg.report())


@pytest.mark.parametrize("view", ["process", "host"])
def test_groups_show_neither_imbalance_nor_communication(erg, view):
    ranks = [Recorder(f"node{rank}", rank, seconds=1) for rank in range(2)]
    for rank in ranks:
        rank.process(rank.gpu()).launch("[kernels]", 0.01, 300, count=60)
    write(erg, *ranks)
    for row in erg.report("--by", view).rows:
        unknown = ("imbalance", "communication_seconds", "communication_joules")
        assert [row[column] for column in unknown] == [None] * 3


def test_a_poor_fit_of_groups_asks_for_regions(erg):
    recorder = Recorder(seconds=3)
    process = recorder.process(recorder.gpu())
    for watts in (600, 200, 500):
        process.sleep(0.3)
        process.launch("[kernels]", 0.1, watts, count=5)
    write(erg, recorder)
    assert "needs different regions" in erg.report().notes


def test_a_long_group_beside_another_stream_is_not_a_stretched_short_one(erg):
    chance = random.Random(1)
    recorder = Recorder(seconds=9)
    process = recorder.process(recorder.gpu(watts=100))
    process.sleep(0.3)
    true_j = 0
    for _ in range(16):
        with process.region("step"):
            process.launch("[kernels]", 0.01, 300, count=(count := chance.randrange(10, 30)))
        with process.region("copy"):
            process.launch("[kernels]", 0.04, stream=1, wait=False)
        with process.region("step"):
            process.launch("[kernels]", 0.08, 650)
        true_j += count * 3 + 52
        with process.region("other"):
            process.launch("[kernels]", 0.02, 200, count=chance.randrange(1, 5))
        process.sleep(chance.uniform(0, 0.1))
    write(erg, recorder)
    assert erg.report("--by", "region")["step"]["joules"] == pytest.approx(true_j, rel=0.05)


@pytest.mark.parametrize("span", [(), ("--since", "1.02s", "--until", "3.07s")])
def test_groups_of_one_region_on_two_streams_count_their_time_once(erg, span):
    scenarios.overlapping_groups(erg)
    seconds = 1.03 if span else 3
    row = erg.report(*span)["[kernels in step]"]
    assert row["seconds"] == pytest.approx(seconds, rel=0.01)
    assert row["watts"] == pytest.approx(300, rel=0.02)
    assert erg.report("--by", "region", *span)["step"]["launch_seconds"] == row["seconds"]


def test_steps_of_one_region_may_differ_in_power(erg):
    recorder = Recorder()
    server = recorder.process(recorder.gpu(0, llm_server.IDLE_W))
    server.sleep(0.3)
    llm_server.run(server, llm_server.traffic(20, 10, seed=7), traced=False)
    write(erg, recorder)
    assert "fit_poor" not in codes(erg.report())
