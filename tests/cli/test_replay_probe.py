"""`record --replay` through the real probe, on a fake GPU whose kernels compute.

tests/programs/replay/main.c explains the program's words. It checks its own results. The runs take
real time, so each combines many cases. A step's kernels take about 1 ms; the first hold comes
within 1,500 steps, and each further one takes up to 80. The probe is not built with the
sanitizers, so only a few of these tests run again under them.
"""

import json
import re
import subprocess
from collections import Counter
from itertools import pairwise

import pytest
from conftest import BUILD, fake_path
from replayed import notes

PROGRAM = BUILD / "tests/replay_app"
SOON = ("--delay", "1ms")  # replay then waits for half a second of steady work, not for 1.5 s
WITH_CACHE = {"FAKE_CACHE_BYTES": str(64 << 10)}  # large enough for cold bursts
LIMITED = {"FAKE_MEMORY_LIMIT_BYTES": str(16 << 20)}
IDLE_W = 120


class Run:
    """Records the program, and reads the recording's facts."""

    def __init__(self, fake, steps, words, *flags, status=0, **options):
        self.fake, self.steps = fake, steps
        self.kernels = Counter(word.split(",")[0] for word in words.split() if "," in word)
        result = fake.record(
            f"{steps} {words}", "-q", *flags, app=PROGRAM, status=status, **options
        )
        assert result.stdout == ("" if status else "correct\n")
        self.stderr = result.stderr
        self.dump = fake.run("dump").stdout
        self.report = fake.report()

    def facts(self, kind):
        return [json.loads(text) for text in re.findall(rf"^ *\S+ {kind} +({{.*)", self.dump, re.M)]

    def bursts(self, kernel):
        return [burst for burst in self.facts("burst") if burst["kernel"] == kernel]

    def repeated(self):
        return {burst["kernel"] for burst in self.facts("burst")} - {""}

    def refusals(self):
        return {refusal["kernel"]: refusal["reason"] for refusal in self.facts("refusal")}

    def spans(self, kind, name=r"\S+"):
        """The start and end of each such activity, in nanoseconds and in order."""
        pattern = rf"^ *(\d+)\.(\d+) {kind} +duration_ns=(\d+) .* name={name}$"
        found = re.findall(pattern, self.dump, re.M)
        return [(int(s + ns), int(s + ns) + int(duration)) for s, ns, duration in found]

    def assert_calls_are_the_programs(self, *never_launched):
        calls = {row["name"]: row["calls"] for row in self.report.rows if row["name"][0] != "["}
        launched = self.kernels.keys() - set(never_launched)
        assert calls == {name: self.steps * self.kernels[name] for name in launched}
        assert self.report.adds_up()


@pytest.mark.unsanitized
def test_kernels_with_state_are_repeated_beside_a_second_thread_and_keep_their_results(fake):
    words = """direct overwrites,overwrite,140 in_place,in-place,140 counts,variable,140
               pass,pass,140 packed_pass,packed-pass,140 unrepeatable,random,140 last,in-place,140
               thread direct beside,in-place,330 graph beside_1,variable,330 beside_2,pass,330"""
    run = Run(fake, 2800, words, "--replay", *SOON)
    assert (run.repeated(), run.refusals(), run.stderr) == (set(run.kernels), {}, "")
    assert not any(burst["restored_bytes"] for burst in run.bursts("overwrites"))
    for name in ("in_place", "counts", "pass", "packed_pass"):
        assert all(burst["restored_bytes"] for burst in run.bursts(name))

    launches = run.spans("kernel")
    bursts = run.spans("replay", "ergtrace_burst")
    assert len(bursts) == len(run.facts("burst"))
    for began, ended in bursts:
        assert not [span for span in launches if span[0] < ended and began < span[1]]

    run.assert_calls_are_the_programs()
    memsets = 3 * run.steps
    regions = fake.report("--by", "region")
    assert regions["steps"]["launches"] == run.steps * len(run.kernels) + memsets
    assert regions["[replay]"]["joules"] == run.report["[replay]"]["joules"] > 0

    plain = [PROGRAM, "20", *words.split()]
    assert subprocess.run(plain, env=fake.env, capture_output=True).stdout == b"correct\n"


@pytest.mark.unsanitized
def test_every_kernel_of_a_graph_is_repeated_however_the_graph_was_made_or_changed(fake):
    words = """graph first,in-place,70 middle,pass,70 last,variable,70
               captured captured_1,pass,70 captured_2,in-place,70
               nested before,in-place,70 child_1,pass,70 child_2,in-place,70 after,in-place,70
               updated updated_1,in-place,70 updated_2,overwrite,70
               patched patched_1,in-place,70 patched_2,overwrite,70"""
    run = Run(fake, 3400, words, "--replay", *SOON)
    assert (run.repeated(), run.refusals()) == (set(run.kernels), {})
    run.assert_calls_are_the_programs()
    assert {run.report[name]["graph_calls"] for name in run.kernels} == {run.steps}


def test_kernels_that_cannot_be_undone_are_never_repeated_and_are_listed(fake):
    # A kernel with the behaviour "fault" would end the program at its first repeat.
    words = """direct plain,in-place,125 to_host,host,125 ncclDevKernel_Broadcast,fault,125
               my_sort_pass,fault,125 to_managed,managed,125
               graph to_host_unseen,hidden-host,125 my_scan,fault,125
               allocating uncopied,fault,125
               disabling disabled,in-place,125 beside_disabled,fault,125"""
    run = Run(
        fake, 2500, words, "--replay", "--replay-skip", "sort,,absent,scan,ergtrace_load", *SOON
    )
    assert not run.spans("replay", "ergtrace_load")
    assert run.repeated() == {"plain"}
    assert run.refusals() == {
        "to_host": "shared_memory",
        "to_host_unseen": "shared_memory",
        "to_managed": "shared_memory",
        "ncclDevKernel_Broadcast": "communication",
        "my_sort_pass": "skipped",
        "my_scan": "skipped",
        "uncopied": "graph",
        "beside_disabled": "graph",
    }
    assert "88.9% of the time" in notes(run.report)["kernels_not_replayed"]
    run.assert_calls_are_the_programs("disabled")


@pytest.mark.parametrize(("behaviour", "reason"), [("hang", "hung"), ("fault", "faulted")])
def test_a_burst_that_hangs_or_faults_ends_the_program_and_keeps_the_recording(
    fake, behaviour, reason
):
    run = Run(fake, 20000, f"graph fragile,{behaviour},1000", "--replay", *SOON, status=70)
    assert f"a kernel {reason} when --replay repeated it" in run.stderr
    assert "--replay-skip 'fragile'" in run.stderr
    assert run.refusals() == {"fragile": reason}
    assert "--replay-skip fragile" in notes(run.report)[f"burst_{reason}"]
    assert not run.report.data["complete"]
    assert 0 < run.report["fragile"]["calls"] < run.steps
    assert len(run.facts("hold")) == 1  # so the time of the failed burst does not count as idle
    assert run.report["[replay]"]["seconds"] > 0


@pytest.mark.parametrize("percent_full", [0, 90])  # with a copy of that memory, and without
def test_memory_that_a_burst_has_damaged_is_reported(fake, percent_full):
    words = f"fill={percent_full} direct strays,stray,1000"
    run = Run(fake, 1600, words, "--replay", *SOON, env=LIMITED, status=1)
    assert "memory could not be restored" in run.stderr
    assert "the results of strays are wrong" in run.stderr
    assert run.refusals() == {"strays": "not_restored"}
    assert len(run.facts("hold")) == 1
    assert "burst_not_restored" in notes(run.report)


@pytest.mark.unsanitized
def test_with_memory_nine_tenths_full_only_a_kernel_that_writes_more_than_is_free_is_left_out(fake):
    words = """fill=90 direct in_place,in-place,250 counts,variable,250
               graph writes_far,far,250 writes_much,sweep,250"""
    run = Run(fake, 2500, words, "--replay", *SOON, env=LIMITED | WITH_CACHE)
    assert run.repeated() == {"in_place", "counts", "writes_far"}
    assert run.refusals() == {"writes_much": "no_room"}
    run.assert_calls_are_the_programs()


@pytest.mark.unsanitized
def test_with_memory_full_the_program_runs_without_bursts(fake):
    run = Run(fake, 2000, "fill=100 graph only,in-place,1000", "--replay", *SOON, env=LIMITED)
    assert (run.facts("burst"), run.refusals()) == ([], {"only": "no_room"})
    assert "replay_idle" in notes(run.report)
    run.assert_calls_are_the_programs()


@pytest.mark.unsanitized
def test_two_durations_are_two_targets_and_the_holds_keep_to_their_time(fake):
    words = """direct product,overwrite,100 product,overwrite,380
               graph node,overwrite,130 node,overwrite,390"""
    run = Run(fake, 4000, words, "--replay=1s", env=WITH_CACHE)
    for name, durations_us in (("product", (100, 380)), ("node", (130, 390))):
        targets = {(b["target"], b["usual_ns"], b["kernel_ns"]) for b in run.bursts(name)}
        assert len({target for target, *_ in targets}) == len(targets) == 2
        assert {tuple(times) for _, *times in targets} == {(1000 * d,) * 2 for d in durations_us}
        assert {burst["flushed"] for burst in run.bursts(name)} == {False, True}
    assert {(b["blocks"], b["threads"], b["end_mhz"]) for b in run.bursts("node")} == {
        (264, 128, 1980)
    }

    assert 0 < run.report.data["held_seconds"] <= 1
    # The budget ended the holds, and not the program's end.
    last_burst_ns = run.spans("replay", "ergtrace_burst")[-1][1]
    assert sum(began > last_burst_ns for began, _ in run.spans("kernel", "node")) > 2 * 300


def test_kernels_in_a_graph_get_their_true_joules_which_only_a_like_program_can_borrow(fake):
    kernels = {"cool": (300, 80), "warm": (200, 250), "hot": (500, 480)}

    def record(steps, factor, *flags, **options):
        words = " ".join(f"{k},in-place,{us},{round(w * factor)}" for k, (us, w) in kernels.items())
        (fake.folder / "board").unlink(missing_ok=True)
        report = Run(fake, steps, f"graph {words}", *flags, **options).report
        true_j = {k: steps * us * 1e-6 * (IDLE_W + w * factor) for k, (us, w) in kernels.items()}
        return report, true_j

    def assert_true(report, true_j, basis):
        for name, joules in true_j.items():
            assert report[name]["basis"] == basis
            assert report[name]["joules"] == pytest.approx(joules, rel=0.08)

    report, true_j = record(2800, 1, "--replay", *SOON, env=WITH_CACHE)
    assert_true(report, true_j, "replayed")
    (check,) = fake.report("--by", "replay").data["self_checks"]
    assert check["verdict"] == "passed"
    (fake.folder / "ergtrace.erg").rename(fake.folder / "trial.erg")

    assert_true(*record(1000, 1, "--calibration", "trial.erg"), "borrowed")
    report, _ = record(1000, 0.5, "--calibration", "trial.erg")
    assert "borrowed" not in {report[name]["basis"] for name in kernels}
    assert "the borrowed powers" in notes(report)["self_check_withdrawn"]


@pytest.mark.unsanitized
def test_each_rank_is_held_and_measured_on_its_own_gpu(fake):
    fake.env["FAKE_GPU_COUNT"] = "2"
    steps, watts = 2400, (450, 150)
    ranks = (
        f"RANK={rank} WORLD_SIZE=2 CUDA_VISIBLE_DEVICES={rank} {PROGRAM} {steps} graph "
        f"own_{rank},in-place,400,{w} common,pass,400,300 ncclDevKernel_AllReduce,fault,200,50 &"
        for rank, w in enumerate(watts)
    )
    result = fake.run(
        "record", "-q", "--replay", *SOON, "--", "sh", "-c", f"{' '.join(ranks)} wait"
    )
    assert result.stdout == "correct\n" * 2
    report = fake.report()
    for name, calls, w in (("own_0", 1, watts[0]), ("own_1", 1, watts[1]), ("common", 2, 300)):
        row = report[name]
        assert (row["calls"], row["basis"]) == (calls * steps, "replayed")
        assert row["joules"] == pytest.approx(calls * steps * 400e-6 * (IDLE_W + w), rel=0.08)
    checks = fake.report("--by", "replay").data["self_checks"]
    assert [check["verdict"] for check in checks] == ["passed"] * 2


@pytest.mark.unsanitized
def test_loads_run_inside_holds_and_markers_follow_them_between_the_programs_launches(fake):
    words = "direct direct,in-place,500 graph node,in-place,500"
    flags = ("--replay=2.5s", "--replay-skip", "direct,node", *SOON)
    run = Run(fake, 2700, words, *flags, env={"FAKE_QUIRKS": "throttles"})
    run.assert_calls_are_the_programs()
    assert len(run.facts("hold")) > 2  # it gives up after two if the clock does not fall
    assert run.report.data["held_seconds"] <= 0.3 * 2.5
    loads, launches = run.spans("replay", "ergtrace_load"), run.spans("kernel")
    load_s = sum(ended - began for began, ended in loads) / 1e9
    assert 0 < load_s <= min(run.report.data["held_seconds"], run.report["[replay]"]["seconds"])
    for (_, ended), (began, _) in pairwise(sorted(loads + launches)):
        assert ended <= began
    after = [(a, b) for a, b in run.spans("replay", "ergtrace_cycles") if a > loads[-1][1]]
    assert [30_000_000 // (b - a) for a, b in (after[0], after[-1])] == [1500, 1980]
    assert len(after) <= 200 / 2.5 + 1


@pytest.mark.unsanitized
def test_dips_wait_until_the_kernels_have_had_their_first_bursts(fake):
    kernels = [f"kernel_{i},overwrite,20" for i in range(48)]
    words = " ".join(f"graph {' '.join(kernels[i::6])}" for i in range(6))
    run = Run(fake, 3600, words, "--replay", *SOON, env=WITH_CACHE | {"FAKE_QUIRKS": "throttles"})
    bursts = list(zip(run.spans("replay", "ergtrace_burst"), run.facts("burst"), strict=True))
    assert bursts
    for load_ns, _ in run.spans("replay", "ergtrace_load")[:1]:  # none if the program ended first
        measured = {burst["kernel"] for (began, _), burst in bursts if began < load_ns} - {""}
        assert len(measured) >= 0.9 * len(kernels)


@pytest.mark.unsanitized
def test_no_load_runs_under_mps(fake):
    flags = ("--replay=2.5s", "--replay-skip", "direct", *SOON)
    run = Run(fake, 2700, "direct direct,in-place,1000", *flags, env={"FAKE_QUIRKS": "mps"})
    assert not run.spans("replay", "ergtrace_load")
    assert "shared through MIG or MPS" in run.report.notes


def test_an_old_driver_gives_a_note_and_the_program_runs(fake):
    env = {"LD_LIBRARY_PATH": fake_path("nvml", "old-cuda", "cupti13")}
    run = Run(fake, 50, "direct a,in-place,500 updated b,pass,500", "--replay", env=env)
    assert "the driver lacks cuCtxRecordEvent" in run.report.notes
    run.assert_calls_are_the_programs()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--replay-skip sort", "--replay-skip does nothing without --replay"),
        ("--replay=900ms", "--replay needs at least 1s"),
        ("--replay --duration 2s", "--duration of at least 3s"),
        ("--replay=soon", "soon"),
        ("--replay --dither", "--dither would disturb the bursts"),
        ("--replay --pc-sampling", "--pc-sampling would disturb the bursts"),
    ],
)
def test_usage_errors(fake, flags, message):
    result = fake.record("say ran", *flags.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_time_without_an_equals_sign_gets_a_hint(fake):
    assert "--replay=20s" in fake.run("record", "--replay", "20s", "true", status=127).stderr
