"""`ergtrace bench` on fake GPUs. Their driver runs the hammers' own source on the CPU, counts what
it does, and spends the joules of tests/fakes/board.h on that."""

import csv
import json
import math
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import pytest
from bench_results import Results
from conftest import APP, ROOT, fake_path
from fake_sysfs import FakeSysfs
from postgres import UNPACKED_LIBRARIES, running_server

OPERATION_J, BYTE_J, CONTEXT_W = 150e-9, 500e-9, 120
OPERATIONS_PER_S, BYTES_PER_S = 2e9, 4e8
BRIEFLY = ("-d", "50ms", "--rest", "0", "-r", "1")
HOSTILE = "a|b <img src=x> *c* '); DROP TABLE bench_results; --"
TORCH_PYTHON = ROOT / ".deps/torch/bin/python"
# PyTorch's spare threads would spin on the cores that other tests need.
TORCH_ENV = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
if TORCH_PYTHON.exists():
    TORCH_ENV["PYTHONPATH"] = ""  # the tests' own packages are for another Python
TORCH_PYTHON = TORCH_PYTHON if TORCH_PYTHON.exists() else sys.executable


@pytest.fixture
def tiny(fake):
    fake.env["FAKE_QUIRKS"] = "tiny quiet 10-hz"
    fake.env["ERGTRACE_CUBLAS"] = fake_path("cublas") + "/libcublas.so.13"
    return fake


def bench(erg, verb, *words, **options):
    return Results(erg.run("bench", verb, "--format=json", *words, **options).stdout)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_accuracy_is_measured_and_kept_recordings_are_reused(fake):
    fake.env["FAKE_QUIRKS"] = "deep-queue"
    words = ("bench", "accuracy", "--cases", "bursts,loop", "-d", "4s", "--keep", "kept")
    table = fake.run(*words).stdout
    rows = {line.split()[0]: line.replace("%", "").split()[1:] for line in table.splitlines()[2:]}
    error, _, _, covered, interpolation = rows["bursts"][:5]
    assert float(error) < 3 < 10 < float(interpolation)
    assert len(set(covered.split("/"))) == 1
    assert float(rows["loop"][0]) > 10
    again = fake.run(*words)
    assert (again.stdout, again.stderr) == (table, "")


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["accuracy"],
        ["hammer"],
        ["sensor"],
        ["transitions"],
        ["models"],
        ["idle"],
        ["run", "true"],
    ],
)
def test_no_gpu_is_a_clear_message(erg, words):
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        (erg.folder / name).touch()  # hides a real driver
    env = {"LD_LIBRARY_PATH": str(erg.folder), "ERGTRACE_SYSFS": str(erg.folder)}
    result = erg.run("bench", *words, status=1, env=env)
    assert "this needs a" in result.stderr
    assert "GPU" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("hamer", "did you mean 'hammer'"),
        ("hammer --only fp32,drum", "did you mean 'dram'"),
        ("hammer --matrix --only l2", "choose from fp32, fp64"),
        ("--trim 50 hammer", "below 50"),
        ("idle -d 1ms", "at least 50ms"),
        ("run --work lots true", "no amount of work"),
        ("run --work 1 --work 2 true", "once for all or for each"),
        ("run true --vs", "a command is missing"),
        ("models --device cpu --gpu 0", "cannot go with"),
        ("models --batch 1,,8", "like 16 or 1,8,64"),
        ("models --batch 0", "above 0"),
        ("load x", "-o"),
        ("--plan {}", "only ergtrace itself"),
    ],
)
def test_wrong_usage_is_explained(erg, words, advice):
    assert advice in erg.run("bench", *words.split(), status=2).stderr


def test_plain_bench_runs_all_that_need_only_the_driver_and_keeps_everything(tiny):
    shown = tiny.run("bench", "-o", "out", *BRIEFLY, env={"FAKE_QUIRKS": "tiny quiet odd-name"})
    out = tiny.folder / "out"
    results = Results((out / "results.json").read_text())
    names = [run["benchmark"] for run in results.data["runs"]]
    assert names == ["idle", "sensor", "transitions", "hammer", "matrix"]
    assert results.data["devices"][0]["limit_watts"] == 700
    assert "\033" not in shown.stdout + (out / "results.md").read_text()
    assert "fewer than 10 readings" in shown.stdout
    assert "hammer:" in shown.stderr
    assert len(read_csv(out / "results.csv")) == len(results.rows)
    for plot in results.data["plots"]:
        assert f"]({plot['file']})" in (out / "results.md").read_text()
        assert "nan" not in (out / plot["file"]).read_text()
        ElementTree.parse(out / plot["file"])
    assert {"hammer-power.svg", "matrix-roofline.svg"} < {path.name for path in out.iterdir()}
    assert tiny.report("out/hammer.erg", "--by", "region")["fp64"]["unit"] == "FLOP"
    assert tiny.report("out/hammer.erg").data["command"] == "ergtrace bench: hammer"


def test_idle_has_every_gpu_in_both_states(tiny):
    env = {"FAKE_GPU_COUNT": "2", "FAKE_QUIRKS": "quiet"}
    results = bench(tiny, "idle", "-d", "200ms", "--rest", "600ms", "-r", "2", "-o", "out", env=env)
    watts = {(row["gpu"], row["name"]): row for row in results.rows if row["metric"] == "watts"}
    assert len(watts) == 4
    for gpu in ("gpu0", "gpu1"):
        assert watts[gpu, "no context"]["repeats"] == 2
        assert watts[gpu, "no context"]["value"] < watts[gpu, "with context"]["value"]
    assert results.value("with context", "memory_clock") == 2619e6
    assert results.value("with context", "temperature") == 52
    samples = read_csv(tiny.folder / "out/idle-samples.csv")
    assert {(row["gpu"], round(float(row["watts"]))) for row in samples} > {
        ("gpu1", 70),
        ("gpu1", 120),
    }
    assert "not quiet" not in results.notes


def launches_in(region, dumped):
    """The start and end of each launch in a region, in seconds before the region's end."""
    inside = dumped.partition(f" name={region}\n")[2].partition(" leave ")[0]
    end_s = float(inside.split()[-1])
    launches = re.findall(r"^ *(\S+) (?:kernel|copy) +duration_ns=(\d+)", inside, re.M)
    return [(end_s - float(start), end_s - float(start) - int(ns) / 1e9) for start, ns in launches]


def test_each_hammer_declares_the_work_that_its_kernel_does_and_passes_its_check(tiny):
    names = "fp32,fp64,fp16,integer,tensor,tensor-mma,dram,copy,l2,shared"
    words = ("-d", "250ms", "--rest=200ms", "-r1", "--trim=0")
    results = bench(tiny, "hammer", "--only", names, *words, "-o", "out")
    assert results.names() == set(names.split(","))
    dumped = tiny.run("dump", "out/hammer.erg").stdout
    for trial in read_csv(tiny.folder / "out/hammer-trials.csv"):
        name, in_bytes = trial["name"], trial["unit"] == "B"
        rate, cost_j = (BYTES_PER_S, BYTE_J) if in_bytes else (OPERATIONS_PER_S, OPERATION_J)
        work = float(trial["rate"]) * float(trial["seconds"])
        # The fake's time follows from the work that it counted, however busy the machine is.
        launches = launches_in(name, dumped)
        busy_s = sum(start - end for start, end in launches)
        assert rate * busy_s == pytest.approx(work, rel=1e-3), name
        # The sensor lags, so an untrimmed trial may lose the energy of its last 50 ms.
        shown_work = rate * sum(start - end for start, end in launches if end > 0.05)
        measured_j = results.value(name, "dynamic_joules_per_unit") * work
        assert 0.9 * cost_j * shown_work - 2 < measured_j < 1.1 * cost_j * work + 2, name
        assert results.value(name, "wrong_results") == 0
    peak = 2 * 64 * 1980e6
    assert results.value("fp64", "peak_share") == pytest.approx(
        results.value("fp64", "rate") / peak
    )
    rates = [results.value(name, "rate") for name in ("dram", "copy")]
    assert results.value("dram", "copy_share") == pytest.approx(rates[0] / rates[1])


def test_a_gpu_that_miscomputes_now_and_then_is_caught(tiny):
    words = ("hammer", "--only=fp32,tensor,dram,copy", "-d200ms", "--rest=0", "-r1", "-o", "out")
    shown = tiny.run("bench", *words, env={"FAKE_QUIRKS": "tiny faulty"}, status=1)
    results = Results((tiny.folder / "out/results.json").read_text())
    assert "may be faulty" in shown.stderr
    assert "WRONG" in shown.stdout
    assert all(results.value(name, "wrong_results") for name in ("fp32", "tensor", "dram", "copy"))
    assert not results.data["runs"][0]["complete"]


def test_what_a_gpu_lacks_is_skipped_or_replaced(tiny):
    words = ("--only", "tensor", *BRIEFLY)
    results = bench(tiny, "hammer", *words, env={"ERGTRACE_CUBLAS": "absent"})
    assert "no cuBLAS" in results.notes
    assert results.names() == {"tensor-mma"}
    results = bench(tiny, "hammer", *words, env={"FAKE_QUIRKS": "tiny turing"})
    assert "compute capability 8.0" in results.notes
    assert not results.rows
    assert "MiB free" in tiny.run("bench", "hammer", env={"FAKE_QUIRKS": "full"}, status=1).stderr


def test_the_matrix_finds_the_cost_of_flop_bytes_and_time(tiny):
    words = ("--matrix", "--only=fp64", "-d250ms", "--rest=0", "-r1", "--trim=0")
    results = bench(tiny, "hammer", *words, "-o", "out")
    costs = [results.value("fp64 model", f"joules_per_{x}") for x in ("flop", "byte", "second")]
    assert costs == pytest.approx([OPERATION_J, BYTE_J, CONTEXT_W], rel=0.35)
    assert results.value("fp64 model", "mean_error") < 0.1
    for name in ("fp64 0.5 FLOP/B", "fp64 64 FLOP/B sparse"):
        intensity = results.value(name, "rate") / results.value(name, "bandwidth")
        assert intensity == pytest.approx(float(name.split()[1]))
        assert results.value(name, "wrong_results") == 0

    tiny.record(
        "device 0 begin r launch k 1 50 work 1000 FLOP work 20 B end sync", "--calibration=out"
    )
    region = tiny.report("--by=region")["r"]
    amounts = (1000, 20, region["launch_seconds"])
    assert region["roofline_joules"] == pytest.approx(
        sum(map(math.prod, zip(costs, amounts, strict=True)))
    )


def test_the_sensor_is_described_and_a_recording_can_start_from_that(tiny):
    # In a shorter run on a busy host, the fit can trade the time constant for the delay.
    results = bench(tiny, "sensor", "-d5s", "--rest=200ms", "-r1", "-o", "out")
    assert results.value("buffered", "period") == pytest.approx(0.02, rel=0.01)
    assert results.value("buffered", "time_constant") == pytest.approx(0.013, rel=0.1)
    assert results.value("buffered", "delay") == pytest.approx(0.0034, abs=0.001)
    assert abs(results.value("counter", "disagreement")) < 0.05
    assert "timed by the host" not in results.notes

    tiny.record("device 0", "--calibration=out")
    (kept,) = (
        line
        for line in tiny.run("dump").stdout.splitlines()
        if "calibration" in line and "smoothing_s" in line
    )
    assert "buffered_mw" in kept
    assert float(re.search(r"smoothing_s\W+([\d.]+)", kept)[1]) == pytest.approx(
        results.value("buffered", "time_constant"), rel=1e-4
    )


def test_transitions_of_a_gpu_that_switches_at_once_are_not_the_sensors_lag(tiny):
    # Four repeats, since two switches that a busy host delays equally would give a narrow interval.
    results = bench(tiny, "transitions", "-d200ms", "--rest=0", "-r4")
    assert results.value("sensor", "lag") == pytest.approx(0.0164, abs=0.003)
    assert len(results.names()) == 7
    assert results.value("idle to compute", "watts_before") == pytest.approx(CONTEXT_W, abs=2)
    # With the lag left in, this would take 30 ms.
    assert results.value("compute to idle", "settling_time") < 0.01
    assert results.row("compute to idle", "settling_time")["low"] == 0
    assert "below what this sensor can measure" in results.notes


def program(watts, milliseconds=300, device=0):
    return (APP, "device", str(device), "launch", f"k@{watts}", str(milliseconds), "1000", "sync")


def test_commands_take_turns_untraced_and_are_ranked(tiny):
    words = ("-r2", "--rest=200ms", "--work=300 tile", "-n", HOSTILE, "-o", "out")
    results = bench(tiny, "run", *words, *program(500), "--vs", *program(100))
    trials = read_csv(tiny.folder / "out/run-trials.csv")
    cheap = trials[1]["name"]
    assert [trial["name"] for trial in trials] == [HOSTILE, cheap] * 2
    joules = [float(trial["joules"]) - 100 * float(trial["seconds"]) for trial in trials]
    assert joules[0] - joules[1] == pytest.approx(400 * 0.3, rel=0.3)
    each_j = results.value(cheap, "joules_per_unit")
    assert each_j == pytest.approx(results.value(cheap, "joules_per_step") / 300)
    ratio = results.value(HOSTILE, "joules_per_unit") / each_j
    assert results.value(HOSTILE, "energy_against_best") == pytest.approx(ratio)
    assert not tiny.report("out/run.erg").calls_of("k@")
    assert r"a\|b \<img src=x\> \*c\*" in (tiny.folder / "out/results.md").read_text()
    texts = ElementTree.parse(tiny.folder / "out/run-energy.svg").getroot().itertext()
    assert any(text.startswith("a|b <img") for text in texts)


def test_gpus_are_summed_unless_one_is_chosen(tiny):
    env = {"FAKE_GPU_COUNT": "3", "CUDA_VISIBLE_DEVICES": "2,1"}
    words = (
        "-r1",
        "--rest=0",
        "--show-output",
        "sh",
        "-c",
        "echo sees $CUDA_VISIBLE_DEVICES; sleep 0.1",
    )
    both = bench(tiny, "run", *words, env=env)
    assert [row["value"] for row in both.rows if row["metric"] == "watts"] == [
        pytest.approx(140, abs=2)
    ]
    assert both.data["gpu"] == "gpu2"
    for choice in ("1", "GPU-a1", "0000:3b:00.0"):
        shown = tiny.run("bench", "--gpu", choice, "run", *words, env=env)
        assert "sees 1\n" in shown.stderr
        assert "gpu1: Fake GPU 1" in shown.stdout
    assert "may hide" in tiny.run("bench", "idle", "--gpu=0", env=env, status=1).stderr


def test_a_command_that_fails_ends_the_benchmark_and_keeps_the_runs_before(tiny):
    words = (
        "-r3",
        "--rest=0",
        "-w1",
        "sh",
        "-c",
        "echo >>runs; test $(wc -l <runs) -lt 3 || exit 7",
    )
    shown = tiny.run("bench", "run", "--format=json", *words, status=1)
    assert "status 7" in shown.stderr
    assert {row["repeats"] for row in Results(shown.stdout).rows} == {1}
    assert "cannot run absent" in tiny.run("bench", "run", "--rest=0", "absent", status=1).stderr


def test_an_interruption_keeps_what_was_measured(tiny):
    script = "test -e once && { echo waiting >&2; exec sleep 1000; }; touch once"
    with tiny.start(
        "bench", "run", "-q", "-oout", "--rest=0", "sh", "-c", script, start_new_session=True
    ) as process:
        assert process.stderr.readline() == "waiting\n"
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    results = Results((tiny.folder / "out/results.json").read_text())
    assert "interrupted" in results.notes
    assert {row["repeats"] for row in results.rows} == {1}


def signal_a_running_command(tiny, number):
    """Returns bench's status and messages, once no process holds their pipe."""
    with tiny.start(
        "bench", "run", "-q", "--rest=0", "sh", "-c", "echo up >&2; exec sleep 1000"
    ) as process:
        assert process.stderr.readline() == "up\n"
        process.send_signal(number)
        messages = process.communicate(timeout=120)[1]
    return process.returncode, messages


def test_the_command_ends_with_the_benchmark(tiny):
    _, messages = signal_a_running_command(tiny, signal.SIGTERM)
    assert "interrupted" in messages


def test_the_command_ends_with_a_benchmark_that_is_killed(tiny):
    status, _ = signal_a_running_command(tiny, signal.SIGKILL)
    assert status == -signal.SIGKILL


def test_long_commands_are_told_apart(tiny):
    first, second = (("true", "x" * 30, middle, "x" * 30) for middle in "ab")
    table = tiny.run("bench", "run", "-r1", "--rest=0", *first, "--vs", *second).stdout
    assert re.findall(r"^(\d): true", table, re.M) == ["1", "2"]


def test_a_gpu_that_is_not_quiet_is_told_of(tiny):
    assert "87% busy" in bench(tiny, "idle", *BRIEFLY, env={"FAKE_QUIRKS": ""}).notes
    steps = ["device", "0", "say", "ready", "sleep", "1000000"]
    with subprocess.Popen([APP, *steps], env=tiny.env, stdout=subprocess.PIPE) as other:
        try:
            other.stdout.readline()
            assert f"process {other.pid} is using it" in tiny.run("bench", "idle", *BRIEFLY).stderr
        finally:
            other.kill()


def test_a_folder_grows_keeps_what_is_replaced_and_is_about_one_gpu(tiny):
    env = {"FAKE_GPU_COUNT": "2"}
    for verb in (["idle", "-d50ms"], ["run", "true"], ["run", "pwd"]):
        shown = tiny.run("bench", "-oout", "--rest=0", "-r1", *verb, env=env)
    assert "the earlier results are now out/results-1.json" in shown.stderr
    for name, command in (("results", "pwd"), ("results-1", "true")):
        names = Results((tiny.folder / f"out/{name}.json").read_text()).names()
        assert names == {"no context", "with context", command}
    kept = {path: path.read_bytes() for path in (tiny.folder / "out").rglob("*") if path.is_file()}
    assert {"run.erg", "run-1.erg"} < {path.parent.name for path in kept}
    tiny.run("bench", "run", "-oout", "--rest=0", "-w0", "false", env=env, status=1)
    assert kept == {
        path: path.read_bytes() for path in (tiny.folder / "out").rglob("*") if path.is_file()
    }
    assert "another GPU" in tiny.run("bench", "idle", "-oout", "-g1", env=env, status=1).stderr


def test_a_folder_of_version_1_loads_calibrates_and_grows(tiny):
    folder = shutil.copytree(ROOT / "tests/data/bench-1", tiny.folder / "old")
    stored = json.loads((folder / "results.json").read_text())["results"]
    figures = [(row["name"], row["metric"], row["value"]) for row in stored]

    tiny.run("bench", "load", "old", "-o", "x.db")
    with closing(sqlite3.connect(tiny.folder / "x.db")) as connection:
        loaded = connection.execute("SELECT name, metric, value FROM bench_results").fetchall()
    assert sorted(loaded) == sorted(figures)
    assert "x1.000" in tiny.run("bench", "compare", "old", ROOT / "tests/data/bench-1").stdout
    for recording in ("old/hammer.erg", "old/sensor.erg"):
        assert json.loads(tiny.run("report", recording, "--format=json").stdout)["complete"]

    tiny.record("device 0", "--calibration=old")
    assert re.search(r"calibration.*smoothing_s\W+0\.01273", tiny.run("dump").stdout)

    tiny.run("bench", "idle", *BRIEFLY, "-o", "old")
    grown = json.loads((folder / "results.json").read_text())["results"]
    assert [row for row in grown if row["benchmark"] != "idle"] == stored
    assert len(grown) > len(stored)


def models(erg, *words):
    words = ("--device=cpu", "--python", TORCH_PYTHON, "-d50ms", "--rest=0", "-r1", *words)
    return bench(erg, "models", *words, env=TORCH_ENV)


def test_tiny_models_train_and_infer_on_the_cpu(fake):
    names = "resnet-tiny,bert-tiny,gpt2-tiny,lstm-tiny"
    with FakeSysfs(fake.folder / "sys", period_s=0.01) as sysfs:
        sysfs.package(0, watts=100)
        results = models(
            fake, "--models", names, "--precisions=fp32,bf16,tf32", "-b3", "--sequence=5"
        )
    assert len(results.names()) + results.notes.count("bf16 3x5 was skipped") == 16
    assert results.notes.count("a CPU has no tf32") == 8
    assert "not finite" not in results.notes
    for name, unit, work in (
        ("resnet-tiny train fp32 3", "sample", 3),
        ("gpt2-tiny infer fp32 3x5", "token", 15),
    ):
        step_j = results.value(name, "watts") * results.value(name, "step_time")
        assert results.value(name, "joules_per_step") == pytest.approx(step_j)
        assert results.value(name, "steps_per_joule") == pytest.approx(1 / step_j)
        assert results.value(name, "joules_per_unit") == pytest.approx(step_j / work)
        assert results.row(name, "joules_per_unit")["unit"] == f"J/{unit}"
    watts = sorted(row["value"] for row in results.rows if row["metric"] == "watts")
    assert watts[len(watts) // 2] == pytest.approx(100, rel=0.3)


@pytest.mark.unsanitized
def test_generation_by_batch_size(fake):
    words = ("--models=gpt2-tiny,lstm-tiny", "--modes=generate", "--precisions=fp32", "-b1,4")
    with FakeSysfs(fake.folder / "sys", period_s=0.01) as sysfs:
        sysfs.package(0, watts=100)
        results = models(fake, *words)
    assert len(results.names()) == results.notes.count("only the gpt2 models generate") == 4
    for phase, unit, each in (("prefill", "input token", 16), ("decode", "output token", 1)):
        for batch in (1, 4):
            name = f"gpt2-tiny {phase} fp32 {batch}x16"
            rate, joules = results.row(name, "rate"), results.row(name, "joules_per_unit")
            assert (rate["unit"], joules["unit"]) == (f"{unit}/s", f"J/{unit}")
            assert rate["value"] * results.value(name, "step_time") == pytest.approx(batch * each)
            assert joules["value"] * rate["value"] == pytest.approx(results.value(name, "watts"))


@pytest.mark.unsanitized
def test_generation_with_the_cache_agrees_with_a_whole_pass():
    script = """
import torch
from ergtrace._generation import make_generation_step
from ergtrace._networks import NETWORKS
torch.manual_seed(0)
model, prompts = NETWORKS["gpt2-tiny"].build(64), torch.randint(64, (3, 9))
for weight in model.parameters():
    torch.nn.init.normal_(weight)  # large, so that the context matters
logits = make_generation_step(model, prompts, "prefill")()
torch.testing.assert_close(logits, model(prompts)[:, -1], atol=1e-3, rtol=0)
decode = make_generation_step(model, prompts, "decode")
for _ in range(3):
    tokens = torch.cat((prompts[:, :-1], logits.argmax(-1, keepdim=True)), 1)
    logits = decode()
    torch.testing.assert_close(logits, model(tokens)[:, -1], atol=1e-3, rtol=0)
"""
    subprocess.check_call(
        [TORCH_PYTHON, "-c", script], cwd=ROOT / "python", env=os.environ | TORCH_ENV
    )


def test_a_case_that_does_not_fit_is_skipped_with_a_note(fake):
    words = ("--models=resnet-tiny,gpt2-tiny", "--modes=infer", "--precisions=fp16")
    notes = models(fake, *words, f"-b{10**12}", "--sequence=17").notes
    assert "ran out of memory" in notes
    assert "at most 16 tokens" in notes
    assert "only times" in notes


def test_a_python_without_pytorch_is_a_clear_message(tiny):
    (tiny.folder / "torch.py").write_text("raise ImportError('gone')")
    assert "has no PyTorch (gone)" in tiny.run("bench", "models", status=1).stderr
    assert "--python" in tiny.run("bench", "models", "--python=absent", status=1).stderr


@pytest.mark.unsanitized
def test_the_models_have_the_parameters_of_the_published_ones():
    """The counts of torchvision, and of BertForMaskedLM and GPT2LMHeadModel in transformers."""
    script = """
import json, torch
from ergtrace._networks import USUAL
torch.nn.init.normal_ = torch.nn.init.kaiming_normal_ = lambda weight, **_: weight
with torch.device("meta"):
    models = {name: network.build(network.classes) for name, network in USUAL.items()}
print(json.dumps({k: sum(p.numel() for p in model.parameters()) for k, model in models.items()}))
"""
    printed = subprocess.check_output(
        [TORCH_PYTHON, "-c", script], cwd=ROOT / "python", env=os.environ | TORCH_ENV
    )
    assert json.loads(printed) == {
        "resnet50": 25_557_032,
        "resnet101": 44_549_160,
        "bert-large": 335_174_458,
        "gpt2": 124_439_808,
        "gpt2-large": 774_030_080,
        "lstm": 2 * 10_000 * 1500 + 10_000 + 2 * 4 * 1500 * (2 * 1500 + 2),
    }


def write_results(folder, per_joule, margin, limit_watts, rest_s=1):
    row = {"benchmark": "hammer", "gpu": "gpu0", "metric": "per_joule", "unit": "FLOP/J"}
    figure = {"value": per_joule, "low": per_joule * (1 - margin), "high": per_joule * (1 + margin)}
    device = {"label": "gpu0", "model": HOSTILE, "driver": "580.1", "limit_watts": limit_watts}
    data = {
        "ergtrace_bench": 1,
        "host": "node",
        "gpu": "gpu0",
        "runs": [{"benchmark": "hammer", "rest_s": rest_s, "complete": True}],
        "results": [row | figure | {"name": "fp32"}, row | {"name": folder.name, "value": 1}],
        "devices": [device],
    }
    folder.mkdir()
    (folder / "results.json").write_text(json.dumps(data))


@pytest.fixture
def two_gpus(erg):
    write_results(erg.folder / "a", 100e9, 0.03, 700)
    write_results(erg.folder / "b", 125e9, 0.04, 500, rest_s=8)
    return erg


def test_gpus_are_compared_as_ratios_with_intervals(two_gpus):
    shown = two_gpus.run("bench", "compare", "a", "b", "-o", "both").stdout
    assert "x1.250 (1.189 to 1.314)" in shown
    assert "limit 500 W, driver 580.1" in shown
    assert "b, hammer: had another --duration, --rest or --trim" in shown
    rows = read_csv(two_gpus.folder / "both/compare.csv")
    assert [(row["name"], row["folder"], row["ratio"]) for row in rows if row["value"]] == [
        ("fp32", "a", ""),
        ("fp32", "b", "1.25"),
        ("a", "a", ""),
        ("b", "b", ""),
    ]
    assert len(json.loads((two_gpus.folder / "both/compare.json").read_text())["comparison"]) == 6
    assert "<img" not in (two_gpus.folder / "both/compare.md").read_text().replace("\\<", "")
    ElementTree.parse(two_gpus.folder / "both/compare.svg")
    (two_gpus.folder / "b/results.json").write_text('{"ergtrace_bench": 1, "results": [')
    assert "in b are damaged" in two_gpus.run("bench", "compare", "a", "b", status=1).stderr


def test_results_load_once_into_both_databases(two_gpus):
    manual = (ROOT / "docs/bench.md").read_text()
    (query,) = (part.partition(";")[0] for part in manual.split("```sql") if "FROM bench_" in part)
    expected = [("b", HOSTILE, 500, 125e9), ("a", HOSTILE, 700, 100e9)]
    env = {"LD_LIBRARY_PATH": UNPACKED_LIBRARIES} if UNPACKED_LIBRARIES else {}
    with running_server() as server:
        address = server.create_database()
        for database in (address, "x.db"):
            two_gpus.run("bench", "load", "a", "-o", database, env=env)
            told = two_gpus.run("bench", "load", "a", "b", "-o", database, env=env).stderr
            assert "a is there already, as run 1" in told
        assert [tuple(row.values()) for row in server.query(address, query)] == expected
    with closing(sqlite3.connect(two_gpus.folder / "x.db")) as connection:
        assert connection.execute(query).fetchall() == expected
