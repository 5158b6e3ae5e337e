"""Joules per kernel, through the real probe and recorder, on fake GPUs of known power."""

import os
import subprocess
from itertools import pairwise

import pytest
from conftest import APP, fake_path

IDLE_W, CONTEXT_W = 70, 120
BURSTS = "launch hot@400 300 100 launch cool@100 300 100 sync sleep 30 " * 15


def test_joules_per_kernel(fake):
    summary = fake.record(f"sleep 400 device 0 sleep 200 {BURSTS} sleep 200").stderr
    report = fake.report()
    for name, watts in (("hot@400", 400), ("cool@100", 100)):
        row, true_j = report[name], 0.45 * (watts + CONTEXT_W)
        assert (row["calls"], row["seconds"]) == (4500, pytest.approx(0.45))
        assert row["joules"] == pytest.approx(true_j, rel=0.03)
        assert row["joules_low"] < true_j < row["joules_high"]
        assert row["dynamic_joules"] == pytest.approx(0.45 * watts, rel=0.06)
        assert name in summary
    assert report["[idle with context]"]["watts"] == pytest.approx(CONTEXT_W, rel=0.1)
    assert report["[idle without context]"]["watts"] == pytest.approx(IDLE_W, rel=0.1)
    assert report.adds_up()
    assert report.data["complete"]
    assert "counter agrees" in summary


def test_launch_details_copies_and_graphs(fake):
    fake.record("device 0 launch _Z4coolIfEvPT_i 7 50 transfer 4096 graph node 3 10 sync")
    report = fake.report()
    kernel = report["void cool<float>(float*, int)"]
    details = [
        kernel[key] for key in ("calls", "grid", "block", "registers", "shared_bytes", "symbol")
    ]
    assert details == [7, "264x1x1", "128x1x1", 40, 1024, "_Z4coolIfEvPT_i"]
    assert (report["[memcpy HtoD]"]["bytes"], report["[memset]"]["bytes"]) == (4096, 2048)
    assert (report["node"]["calls"], report["node"]["graph_calls"]) == (300, 300)
    assert "\ncool<float> " in fake.run("report").stdout


def test_quiet_prints_nothing(fake):
    assert fake.record("device 0 launch k 5 10 sync", "-q").stderr == ""


def test_short_run_says_how_long_it_needs_to_be(fake):
    assert (
        "too short to measure" in fake.record("device 0 launch k@300 10 100 sync sleep 100").stderr
    )
    report = fake.report()
    assert "at least 500 ms" in report.notes
    assert report["k@300"]["joules_low"] < 0.42 < report["k@300"]["joules_high"]


def test_child_processes_are_followed(fake):
    script = (
        f"{APP} device 0 launch a@200 100 100 sync & {APP} device 0 launch b@200 300 100 sync; wait"
    )
    fake.run("record", "--", "sh", "-c", script)
    report = fake.report("--by", "process")
    processes = [row for row in report.rows if row["pid"]]
    assert [(row["name"], row["calls"]) for row in processes] == [("app", 300), ("app", 100)]
    assert report.adds_up()
    assert "another process" not in report.notes


def test_child_that_outlives_the_program_is_waited_for(fake):
    script = f"{APP} device 0 say up sleep 1500 launch late 9 10 sync >up & "
    script += "until [ -s up ]; do sleep 0.01; done"
    assert "waiting for them" in fake.run("record", "--", "sh", "-c", script).stderr
    assert fake.report()["late"]["calls"] == 9


def test_delay_and_duration_limit_tracing_but_not_power(fake):
    steps = "device 0 launch early 5 10 sleep 900 launch middle 2000 100 sleep 1200 "
    steps += "launch late 5 10 sync"
    fake.record(steps, "--delay", "600ms", "--duration", "1s")
    report = fake.report()
    assert [name in report for name in ("early", "middle", "late")] == [False, True, False]
    assert report["[untraced]"]["seconds"] > 1
    assert fake.report("--by", "sensor")["gpu0"]["seconds"] > 2.2
    assert report.adds_up()


def test_a_reading_that_the_driver_stamps_anew_is_kept_once(fake):
    fake.record("device 0 sleep 1800", env={"FAKE_QUIRKS": "restamps"})
    lines = fake.run("dump").stdout.splitlines()
    times = [float(line.split()[0]) for line in lines if "buffered_mw" in line]
    assert len(times) > 80
    assert min(later - earlier for earlier, later in pairwise(times)) > 0.01


def test_a_title_keeps_the_command_line_out_of_the_recording(fake):
    summary = fake.record("device 0 say private", "--title", "nightly run").stderr
    assert summary.lstrip().startswith("nightly run  ")
    assert "private" not in fake.run("dump").stdout


def test_released_context_is_idle_without_one(fake):
    fake.record("device 0 launch k 5 10 sleep 300 release 0 sleep 800")
    assert fake.report()["[idle without context]"]["seconds"] > 0.5


def test_no_sensor_is_said_once_and_times_are_kept(fake):
    result = fake.record("device 0 launch k 20 100 sync", env={"FAKE_QUIRKS": "no-driver"})
    assert result.stderr.count("no power sensor") == 1
    assert "Driver Not Loaded" in " ".join(result.stderr.split())
    (row,) = fake.csv()
    assert (row["calls"], float(row["seconds"]), row["joules"]) == ("20", pytest.approx(0.002), "")


class TestWhichDevice:
    @pytest.fixture(autouse=True)
    def three_gpus(self, fake):
        fake.env["FAKE_GPU_COUNT"] = "3"

    def test_renumbered_gpu_is_joined_by_uuid_and_others_are_listed_apart(self, fake):
        env = {"CUDA_VISIBLE_DEVICES": "2,0", "FAKE_QUIRKS": "odd-pci"}
        summary = fake.record("device 0 launch k@400 1 800000 sync sleep 100", env=env).stderr
        sensors = fake.report("--by", "sensor")
        assert [row["name"] for row in sensors.rows if row["counted"]] == ["gpu2"]
        assert sensors["[total]"]["joules"] == sensors["gpu2"]["joules"]
        assert sensors["gpu0"]["watts"] == pytest.approx(IDLE_W, rel=0.01)
        assert fake.report()["k@400"]["watts"] == pytest.approx(520, rel=0.03)
        assert fake.report()["k@400"]["basis"] == "measured"
        assert "2 GPUs that the program did not use" in summary

    def test_two_gpus_add_up(self, fake):
        fake.record("device 0 launch a@400 600 1000 device 1 launch b@200 600 1000 sync sleep 100")
        report = fake.report()
        assert [report[k]["watts"] for k in ("a@400", "b@200")] == pytest.approx(
            [520, 320], rel=0.03
        )
        assert report.adds_up()

    def test_mig_slice_counts_its_board_once(self, fake):
        env = {"CUDA_VISIBLE_DEVICES": "1,1", "FAKE_QUIRKS": "mig"}
        fake.record("device 0 launch k 9 10 device 1 launch k 9 10 sync sleep 50", env=env)
        sensors = fake.report("--by", "sensor")
        assert sensors["[total]"]["joules"] == sensors["gpu1"]["joules"]
        assert "MIG" in sensors.notes

    def test_another_process_is_named_and_not_billed_to_us(self, fake):
        steps = "device 0 say up sleep 300 " + "launch theirs@500 50 1000 sync sleep 50 " * 400
        with subprocess.Popen([APP, *steps.split()], env=fake.env, stdout=subprocess.PIPE) as other:
            other.stdout.readline()
            fake.record("device 0 " + "launch ours@100 20 1000 sync sleep 53 " * 25)
            other.kill()
        report = fake.report()
        assert "another process used gpu0" in report.notes
        assert report["[idle or other processes]"]["watts"] > 250
        assert report["ours@100"]["joules_low"] < 0.5 * 220

    def test_container_cannot_tell(self, fake):
        fake.record("device 0 sleep 1200", env={"FAKE_QUIRKS": "container"})
        notes = fake.report().notes
        assert "cannot tell" in notes
        assert "another process used" not in notes


class TestNvml:
    STEPS = "device 0 sleep 200 launch k@300 1000 1000 sync sleep 200"

    def sensor(self, fake, **env):
        fake.record(self.STEPS, env=env)
        assert fake.report()["k@300"]["watts"] == pytest.approx(420, rel=0.04)
        report = fake.report("--by", "sensor")
        return report["gpu0"], report.notes

    def test_buffer_first_with_clock_and_temperature(self, fake):
        row, notes = self.sensor(fake)
        assert (row["source"], row["peak_temp_c"], row["throttled_seconds"]) == (
            "buffered_mw",
            52,
            0,
        )
        assert row["mean_sm_mhz"] == pytest.approx(1980)
        assert row["counter_joules"] == pytest.approx(row["joules"], rel=0.02)
        assert notes == ""

    def test_polled_power_without_a_buffer(self, fake):
        assert self.sensor(fake, FAKE_QUIRKS="no-buffer")[0]["source"] == "instant_mw"

    def test_old_driver_lacks_symbols(self, fake):
        path = fake_path("old-nvml", "cuda", "cupti13")
        row, _ = self.sensor(fake, FAKE_QUIRKS="no-buffer", LD_LIBRARY_PATH=path)
        assert (row["source"], row["peak_temp_c"]) == ("average_mw", 41)
        assert row["throttled_seconds"] > 1

    @pytest.mark.parametrize(
        ("quirk", "note"),
        [
            ("zeros", "bridged"),
            ("absurd", "impossible readings"),
            ("module-counter", "energy counter says"),
        ],
    )
    def test_bad_readings_are_told(self, fake, quirk, note):
        assert note in self.sensor(fake, FAKE_QUIRKS=quirk)[1]

    def test_hung_driver_does_not_hang_the_recorder(self, fake):
        fake.record("device 0 launch k 3 10 sleep 1100", env={"FAKE_QUIRKS": "hang"})
        assert "stopped answering" in fake.report().notes


class TestJobs:
    def start_rank(self, fake, rank, steps, step="0", **env):
        env |= {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": step, "SLURM_PROCID": str(rank)}
        return fake.start_recording(steps, env=env)

    def finish(self, *ranks):
        for rank in ranks:
            rank.communicate()
            assert rank.returncode == 0

    def test_ranks_join_one_recording_and_hand_the_sensor_on(self, fake):
        first = self.start_rank(fake, 0, "device 0 say up launch a 10 10 sleep 500")
        first.stdout.readline()
        self.finish(first, self.start_rank(fake, 1, "device 0 sleep 1500 launch b 20 10 sleep 100"))
        assert sorted(row["rank"] for row in fake.report("--by", "process").rows if row["pid"]) == [
            0,
            1,
        ]
        sensors = fake.report("--by", "sensor")
        assert [row["name"] for row in sensors.rows] == ["gpu0", "[total]"]
        assert sensors["gpu0"]["seconds"] == pytest.approx(sensors.data["seconds"], abs=0.05)
        assert sensors["gpu0"]["watts"] == pytest.approx(CONTEXT_W, rel=0.1)
        assert sensors["gpu0"]["calls"] == pytest.approx(sensors.data["seconds"] / 0.02, abs=5)
        files = fake.run("dump").stdout.split("# job-")[1:]
        leased_at = [
            float(line.split()[0])
            for text in files
            for line in text.splitlines()
            if " sensor  " in line
        ]
        assert len(leased_at) == 2
        assert leased_at[1] > 0.5

    def test_ranks_that_each_see_one_gpu(self, fake):
        fake.env["FAKE_GPU_COUNT"] = "2"
        steps = "device 0 launch k@300 500 1000 sync sleep 100"
        self.finish(
            *[
                self.start_rank(fake, r, steps, FAKE_CGROUP_GPU=str(r), CUDA_VISIBLE_DEVICES=str(r))
                for r in (0, 1)
            ]
        )
        assert sorted(
            row["name"] for row in fake.report("--by", "sensor").rows if row["counted"]
        ) == ["gpu0", "gpu1"]
        assert fake.report()["k@300"]["joules"] == pytest.approx(420, rel=0.04)
        fake.run("report", "--write-fit", "fit.csv")
        fitted = {line.split(",")[0] for line in (fake.folder / "fit.csv").read_text().split()[1:]}
        assert fitted == {
            row["name"] for row in fake.report("--by", "sensor").rows if row["counted"]
        }

    @pytest.mark.parametrize("second_step", ["0", "1"])
    def test_later_run_keeps_the_earlier_one_aside(self, fake, second_step):
        self.finish(*[self.start_rank(fake, rank, "device 0 launch old 1 10") for rank in range(3)])
        self.finish(
            *[
                self.start_rank(fake, rank, "device 0 launch new 1 10", second_step)
                for rank in range(3)
            ]
        )
        (aside,) = fake.folder.glob("ergtrace.job-*.erg")
        assert (fake.report()["new"]["calls"], fake.report(aside)["old"]["calls"]) == (3, 3)
        assert "old" not in fake.report()


class TestOutputFolder:
    def test_earlier_recordings_are_all_kept(self, fake):
        for name in "abc":
            message = fake.record(f"device 0 launch {name} 1 10", "-o", "x.erg/").stderr
        assert "the earlier recording is now x." in message
        kept = sorted(
            name
            for path in fake.folder.glob("x.*.erg")
            for name in "abc"
            if name in fake.report(path)
        )
        assert (kept, "c" in fake.report("x.erg")) == (["a", "b"], True)

    def test_mistyped_command_leaves_the_recording_in_place(self, fake):
        fake.record("device 0 launch precious 1 10")
        assert (
            "cannot run no-such-program" in fake.run("record", "no-such-program", status=127).stderr
        )
        assert "precious" in fake.report()
        assert len(list(fake.folder.glob("*.erg"))) == 1

    @pytest.mark.parametrize("target", ["file", "folder", "missing/x.erg"])
    def test_unusable_place_is_refused_before_the_program_runs(self, fake, target):
        (fake.folder / "file").write_text("mine")
        (fake.folder / "folder").mkdir()
        (fake.folder / "folder/thesis.tex").write_text("mine")
        result = fake.run("record", "-o", target, "--", "echo", "ran", status=1)
        assert (result.stdout, "-o" in result.stderr) == ("", True)
        assert os.listdir(fake.folder / "folder") == ["thesis.tex"]

    def test_concurrent_run_takes_the_name_and_both_survive(self, fake):
        first = fake.start_recording("device 0 say up wait launch first 1 10")
        first.stdout.readline()
        fake.record("device 0 launch second 1 10")
        assert "\nfirst " in first.communicate("\n")[1]
        assert "second" in fake.report()


def test_short_trace_of_long_kernels(fake):
    steps = "device 0 launch x@300 80 10000 launch y@100 120 10000 sync"
    fake.record(steps, "--delay", "400ms", "--duration", "1s")
    report = fake.report()
    assert [report[k]["watts"] for k in ("x@300", "y@100")] == pytest.approx([420, 220], rel=0.08)


def test_ranks_are_not_each_others_neighbours(fake):
    job = {"FAKE_GPU_COUNT": "2", "SLURM_JOB_ID": "5", "SLURM_STEP_ID": "0"}
    steps = "device {} launch k 130 10000 sync"
    ranks = [
        fake.start_recording(steps.format(r), env=job | {"SLURM_PROCID": str(r)}) for r in (0, 1)
    ]
    summaries = [rank.communicate()[1] for rank in ranks]
    assert "another process" not in fake.report().notes
    assert sorted("260" in summary for summary in summaries) == [False, True]


def test_context_shorter_than_a_poll(fake):
    fake.record("device 1 launch k 20 1000 sync release 1", env={"FAKE_GPU_COUNT": "2"})
    assert [row["name"] for row in fake.report("--by", "sensor").rows if row["counted"]] == ["gpu1"]


def test_untraced_sibling_does_not_blind_the_fit(fake):
    steps = "device 0 sleep 200 launch hot@500 60 10000 launch cold@50 60 10000 sync sleep 100"
    script = f"ERGTRACE_CUPTI=/none {APP} device 0 sleep 1800 & {APP} {steps}; wait"
    fake.run("record", "sh", "-c", script)
    report = fake.report()
    assert [report[k]["watts"] for k in ("hot@500", "cold@50")] == pytest.approx(
        [620, 170], rel=0.08
    )


def test_background_children_are_followed_or_told(fake):
    fake.run("record", "sh", "-c", f"(sleep 0.2; {APP} device 0 launch k 10 10 sync) &")
    assert fake.report()["k"]["calls"] == 10
    fake.run("record", "sh", "-c", "sleep 3 >/dev/null 2>&1 &")
    assert "left processes running" in fake.report().notes
