"""Recording regions, on a fake GPU that idles at 120 W. A kernel k@300 draws 300 W more."""

import os
import signal
import subprocess
import sys

import pytest
from conftest import APP, BUILD, ROOT, wait_for
from fake_sysfs import FakeSysfs


def regions(fake, steps, *flags, **options):
    fake.record(steps, *flags, **options)
    report = fake.report("--by", "region")
    assert report.adds_up()
    return report


@pytest.mark.parametrize(("launches", "basis"), [(300, "measured"), (5, "split")])
def test_without_a_trace_a_region_gets_what_was_measured_during_it(fake, launches, basis):
    turn = f"begin hot launch a@400 {launches} 1000 sync end "
    turn += f"begin cold launch b@100 {launches} 1000 sync end"
    steps = f"device 0 sleep 200 repeat {600 // launches} [ {turn} ] sleep 200"
    report = regions(fake, steps, env={"ERGTRACE_CUPTI": "/none"})
    for name, watts in ("hot", 400), ("cold", 100):
        row = report[name]
        assert row["joules_low"] < 0.6 * watts + row["seconds"] * 120 < row["joules_high"]
        assert row["basis"] == basis
    assert "went to the regions that were open" in report.notes
    assert report["[untraced]"]["watts"] < 170


def test_energy_follows_the_launch_and_not_the_time(fake):
    # The host has left both regions long before the GPU has done with the first.
    # Turns differ, since a steady loop could not tell the sensor's lag from the kernels' power.
    turn = "begin hot launch a@400 {} 200 end begin cold launch b@100 {} 200 end "
    turn += "begin io sync sleep {} end "
    turns = turn.format(30, 50, 13) + turn.format(120, 30, 30) + turn.format(30, 100, 19)
    report = regions(
        fake, f"device 0 begin all repeat 20 [ {turns} ] end launch c@50 100 1000 sync"
    )
    assert report.calls() == {"all": 1, "all/hot": 60, "all/cold": 60, "all/io": 60}
    hot, cold, io = (report[f"all/{name}"] for name in ("hot", "cold", "io"))
    assert hot["launches"] == cold["launches"] == 3600
    assert hot["joules"] - hot["waiting_joules"] == pytest.approx(0.72 * 520, rel=0.06)
    assert cold["joules"] - cold["waiting_joules"] == pytest.approx(0.72 * 220, rel=0.12)
    assert hot["joules_low"] < hot["joules"] < hot["joules_high"]
    assert io["waiting_joules"] == pytest.approx(io["joules"])
    assert io["waiting_seconds"] >= 60 * 0.013
    assert io["watts"] == pytest.approx(120, rel=0.1)
    whole = report["all"]
    assert whole["joules"] == pytest.approx(
        whole["self_joules"] + hot["joules"] + cold["joules"] + io["joules"]
    )
    assert report["[launches outside regions]"]["launches"] == 100


def test_regions_change_no_kernel_and_share_one_by_its_launches(fake):
    turn = "begin a launch k@300 3 200 end begin b launch k@300 1 200 end"
    report = regions(fake, f"device 0 repeat 1000 [ {turn} ] sync")
    a, b = (report[name]["joules"] - report[name]["waiting_joules"] for name in "ab")
    assert a / b == pytest.approx(3, rel=0.01)
    assert a + b == pytest.approx(fake.report()["k@300"]["joules"])


def test_nvtx_in_all_its_forms(fake):
    report = regions(
        fake,
        "device 0 push a push-wide launch k 1 10 pop pop "
        "push-in d1 x push-in d2 y launch k 2 10 pop-in d1 launch k 4 10 pop-in d2 "
        "start 0 range launch k 8 10 spawn 1 [ stop 0 ] launch k 16 10 "
        "start 1 request start 2 request launch k 32 10 stop 1 stop 2 sync",
    )
    assert {row["path"]: row["launches"] for row in report.rows if row["launches"]} == {
        "a": 1,
        "a/wide π 🔋": 1,
        "x": 2,
        "x/y": 2,
        "y": 4,
        "range": 8,
        "[launches outside regions]": 16,
        "request": 32,
    }
    assert report["request"]["calls"] == 2
    assert "region" not in report.notes


def test_pytorch_operators_are_merged_and_backward_lies_under_the_main_thread(fake):
    backward = [
        "spawn",
        "1",
        "[",
        "device",
        "0",
        "push",
        "autograd::engine::evaluate_function: MmBackward0, seq = 3, op_id = 9",
    ]
    forward = [
        w
        for i in range(3)
        for w in ("push", f"aten::mm, op_id = {i}", "launch", "k", "1", "9", "pop")
    ]
    rest = ["launch", "k", "5", "9", "pop", "]", "end", "sync"]
    fake.run("record", APP, "device", "0", *forward, "begin", "backward", *backward, *rest)
    report = fake.report("--by", "region")
    assert report.calls() == {
        "aten::mm": 3,
        "backward": 1,
        "backward/autograd::engine::evaluate_function: MmBackward0": 1,
    }
    assert report["backward"]["launches"] == 5


def test_many_threads_keep_their_own_regions(fake):
    worker = "repeat 50 [ begin outer begin inner end end ] sleep 100"
    report = regions(
        fake, f"device 0 begin main repeat 2 [ spawn 300 [ {worker} ] ] threads k 10 10 end sync"
    )
    assert report.calls() == {"main": 1, "outer": 30000, "outer/inner": 30000}
    assert report["main"]["launches"] == 30  # threads that have none work for the main one
    assert report.data["complete"]


def test_graphs_copies_and_wrapping_ids(fake):
    steps = "device 0 begin copy transfer 100 end begin many launch k 2000 1 end "
    steps += "begin replay graph a,b 2 10 end sync"
    report = regions(fake, steps, "--dither", env={"FAKE_QUIRKS": "late-ids"})
    assert [report[name]["launches"] for name in ("copy", "many", "replay")] == [2, 2000, 400]


def test_unbalanced_regions(fake):
    report = regions(
        fake,
        "device 0 end pop work 1 x spawn 1 [ begin left ] "
        "begin open launch k 100 1000 sync _exit 0",
    )
    assert report.calls() == {"open": 1, "left": 1}
    assert report["open"]["launches"] == 100
    (left,), (later,) = (fake.report("--each", name).rows for name in ("left", "open"))
    assert left["start_s"] + left["seconds"] < later["start_s"]  # it ended with its thread
    assert "never ended, and count until their thread or process did: 2" in report.notes
    assert "matched no open region, and were ignored: 2" in report.notes
    assert "outside any region or not finite, and were ignored: 1" in report.notes


def test_very_deep_regions_unwind_correctly(fake):
    report = regions(
        fake,
        "device 0 begin top repeat 50000 [ begin r ] launch k 1 9 "
        "repeat 50000 [ end ] launch k 2 9 begin after end end sync",
    )
    assert (
        report["top"]["launches"],
        report["top/r"]["launches"],
        report["top/after"]["calls"],
    ) == (3, 1, 1)
    assert max(row["depth"] for row in report.rows) == 199
    assert "more than 200 deep" in report.notes
    assert "ended" not in report.notes
    assert len(fake.run("report", "--by", "region", "-n", "300").stdout) < 30000


def test_odd_names_stay_text(fake):
    names = ["", "NULL", "x" * 100000, "bad \udcff", "\x1b[31m", "=cmd()", 'a,"b"\nc']
    fake.run(
        "record",
        APP,
        "device",
        "0",
        *(w for n in names for w in ("begin", n, "launch", "k", "1", "9", "end")),
    )
    report = fake.report("--by", "region")
    assert report.calls() == {"(unnamed)": 2, "x" * 4096: 1, "bad \\xff": 1} | dict.fromkeys(
        names[4:], 1
    )
    assert all(note in report.notes for note in ("empty name", "cut after 4096", "not UTF-8"))
    assert {"'=cmd()", 'a,"b"\nc'} <= {row["name"] for row in fake.csv("--by", "region")}
    assert "\x1b" not in fake.run("report", "--by", "region").stdout + fake.run("dump").stdout


def test_marks_that_find_no_room_are_counted_and_the_rest_still_nest(fake):
    steps = "begin outer say ready wait repeat 400000 [ begin a begin b end end ] "
    steps += "say full wait begin last end end"
    with fake.start_recording(steps) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        fake.wait_until_recorded(" loss ")  # by then the ring has room again
        recorder.communicate("\n")
    report = fake.report("--by", "region")
    calls = report.calls()
    assert set(calls) == {"outer", "outer/a", "outer/a/b", "outer/last"}
    assert f"{800000 - calls['outer/a'] - calls['outer/a/b']:,.0f} marks" in report.notes
    assert "ended" not in report.notes
    assert not report.data["complete"]


def test_a_program_outlives_its_recorder_and_what_was_flushed_stays(fake):
    after = "spawn 4 [ begin new end ] repeat 400000 [ begin a end ] child [ begin c end ] say done"
    with fake.start_recording(f"begin kept end begin open say ready wait {after}") as run:
        run.stdout.readline()
        fake.wait_until_recorded("name=open")
        wait_for(lambda: fake.report().data["joules"])
        run.kill()
        assert run.communicate("\n")[0] == "done\n"
    report = fake.report("--by", "region")
    assert report.calls() == {"kept": 1, "open": 1}
    assert report.adds_up()
    assert not report.data["complete"]


def test_a_forked_child_has_regions_and_a_gpu_of_its_own(fake):
    report = regions(
        fake, "begin parent child [ end device 0 begin child launch k 10 100 end sync ] end"
    )
    assert report.calls() == {"parent": 1, "child": 1}
    assert report["child"]["launches"] == 10
    assert "region" not in report.notes


def test_delay_leaves_regions_out(fake):
    steps = "device 0 begin early sleep 900 begin late launch k 10 100 end end sync"
    assert regions(fake, steps, "--delay=500ms").calls() == {"late": 1}


def test_ranges_in_flight_lie_side_by_side(fake):
    def name(i):
        return "ab"[bin(i * 2654435761).count("1") % 2]

    steps = [f"start {i} {name(i)}" for i in range(8)]
    steps += [f"stop {i % 8} start {i % 8} {name(i)}" for i in range(8, 500)]
    steps += [f"stop {i % 8}" for i in range(500, 508)]
    report = regions(fake, f"device 0 start 9 server {' '.join(steps)} stop 9")
    calls = report.calls()
    assert len(calls) <= 10
    assert calls["server/a"] + calls["server/b"] == 500
    assert report["server/a"]["seconds"] <= report["server"]["seconds"]


def test_hundreds_of_ranges_in_flight_leave_room_for_other_regions(fake):
    starts = " ".join(f"start {i} request" for i in range(256))
    stops = " ".join(f"stop {i}" for i in range(256))
    report = regions(fake, f"device 0 {starts} begin batch end {stops}")
    assert report.calls() == {"request": 150, "request/batch": 1}
    assert "the one around them: 106" in report.notes
    assert "matched no open region" not in report.notes


def test_names_without_end_share_a_row(fake):
    script = """
import ergtrace, time
with ergtrace.region("all"):
    for i in range(60000):
        with ergtrace.region(f"step {i}"), ergtrace.region("inside"): pass
"""
    fake.run("record", "-q", sys.executable, "-c", script)
    result = fake.run("report", "--by", "region", "--format", "csv", "--since", "1us")
    assert result.stdout.count("\n") < 50010
    assert "\n(further regions),70002," in result.stdout
    assert "keep counters and IDs out of their names" in result.stderr


def test_no_regions(fake):
    fake.record("device 0 begin a push b launch k 1 1 pop end sync", "--no-regions")
    assert "has no regions" in fake.report("--by", "region").notes
    assert " launch " not in fake.run("dump").stdout.replace("launch k", "")


def test_the_programs_own_profiler_gets_cuptis_callbacks(fake):
    steps = "device 0 begin a launch k 5 10 end sync profile plain launch k 7 10 sync profiled"
    result = fake.record(steps, app=BUILD / "tests/profiled_app")
    assert result.stdout == "profiled 7\n"
    assert fake.report("--by", "region")["a"]["launches"] == 5


def test_cpu_energy_goes_to_the_open_region(fake):
    with FakeSysfs(fake.folder / "sys") as sysfs:
        sysfs.package(0, watts=80)
        sysfs.zone("psys", watts=500)
        report = regions(
            fake, "device 0 sleep 200 begin a sleep 600 end begin b launch k 300 1000 sync end"
        )
    for row in report["a"], report["b"]:
        assert row["cpu_joules"] == pytest.approx(80 * row["seconds"], rel=0.15)
    assert report["[host]"]["joules"] > 10
    assert fake.report().adds_up()


def test_python(fake):
    script = ROOT / "tests/programs/launches.py"
    assert fake.run("record", sys.executable, script).stdout == "raised\n"
    report = fake.report("--by", "region")
    assert report.calls() == {
        "step": 500,
        "step/often": 500,
        "step/größe": 500,
        "waiting for a thread": 1,
        "fails \\udcff": 1,
    }
    assert [report[path]["launches"] for path in ("step", "step/often")] == [2000, 1500]
    assert {(row["name"], row["unit"]): row["work"] for row in report.data["work"]} == {
        ("step", "tokens"): 4000,
        ("step", "FLOP"): 5e11,
        ("step/often", "launches"): 1500,
    }
    alone = subprocess.run(
        [sys.executable, script],
        env=fake.env | {"PYTHONPATH": str(ROOT / "python")},
        capture_output=True,
    )
    assert (alone.returncode, alone.stdout, alone.stderr) == (0, b"raised\n", b"")


def test_python_coroutines_generators_and_amounts_that_are_no_numbers(fake):
    script = """
import asyncio, ergtrace, functools, inspect
@ergtrace.region("serve", requests=1)
async def serve(i):
    await asyncio.sleep(0)
    with ergtrace.region("answer"): return i
@ergtrace.region
def batches():
    try: yield 1
    except KeyError:
        with ergtrace.region("load"): pass
        yield 2
async def main(): return await asyncio.gather(serve(1), serve(2))
steps = batches()
print(inspect.iscoroutinefunction(serve), asyncio.run(main()), next(steps), steps.throw(KeyError()))
steps.close()
ergtrace.region(functools.partial(ergtrace.work, tokens=None))()
"""
    assert fake.run("record", sys.executable, "-c", script).stdout == "True [1, 2] 1 2\n"
    report = fake.report("--by", "region")
    assert report.calls() == {
        "serve": 4,
        "serve/answer": 2,
        "batches": 3,
        "batches/load": 1,
        "partial": 1,
    }
    assert report["serve"]["work"] == 2
    assert "not finite, and were ignored: 1" in report.notes


def test_torch_flag_keeps_the_users_sitecustomize_and_survives_a_strange_torch(fake):
    (fake.folder / "sitecustomize.py").write_text("print('mine')")
    (fake.folder / "torch.py").write_text("__version__ = '0.1'")
    result = fake.run(
        "record",
        "--torch",
        sys.executable,
        "-c",
        "import torch",
        env={"PYTHONPATH": str(fake.folder)},
    )
    assert result.stdout == "mine\n"
    assert "cannot mark the steps of PyTorch 0.1" in fake.report().notes


def test_torch_steps_leaves_the_operators_alone(fake):
    (fake.folder / "torch.py").write_text("__version__ = '0.1'")
    for flag, marks_operators in ("--torch", True), ("--torch=steps", False):
        fake.run("record", flag, sys.executable, "-c", "import torch")
        assert ("cannot mark the operators" in fake.report().notes) == marks_operators
    assert "did you mean 'steps'" in fake.run("record", "--torch=step", "true", status=2).stderr


@pytest.mark.parametrize(
    "compiler", ["cc -std=c99 -x c", "c++ -std=c++11 -x c++", "cc -DERGTRACE_DISABLE -x c"]
)
def test_the_header_needs_no_linking_and_does_nothing_outside(fake, compiler):
    source = '#include "ergtrace.h"\n'
    source += 'int main(void) { ergtrace_region_begin("r"); ergtrace_region_end(); return 0; }\n'
    flags = [
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        f"-I{ROOT}/include",
        "-o",
        fake.folder / "a.out",
        "-",
    ]
    subprocess.run([*compiler.split(), *flags], input=source, text=True, check=True)
    subprocess.run(["./a.out"], cwd=fake.folder, check=True)
    assert os.listdir(fake.folder) == ["a.out"]
    fake.run("record", "./a.out")
    assert fake.report("--by", "region").calls() == ({} if "DISABLE" in compiler else {"r": 1})
