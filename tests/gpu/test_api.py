"""OpenCL's joules and CUDA's calls on a real GPU. Run with -s to see the figures."""

import statistics

import pytest
from api_tables import Tables, dump, spans
from conftest import BUILD, Ergtrace
from real_gpu import TORCH, needs_gpu, needs_torch

pytestmark = needs_gpu
MIX = BUILD / "tests/opencl_mix"
KERNELS = ("compute", "stream", "light")


def record_mix(erg, seconds, order, *flags):
    """Names NVIDIA's OpenCL driver explicitly, since containers often lack its ICD file."""
    assert MIX.exists(), "it was built without OpenCL's headers or libOpenCL.so.1"
    vendors = erg.folder / "vendors"
    vendors.mkdir(exist_ok=True)
    (vendors / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    env = {"OCL_ICD_VENDORS": f"{vendors}/"}
    result = erg.run("record", *flags, "--", MIX, str(seconds), order, env=env)
    print(result.stderr)
    report = erg.report()
    for name, count in map(str.split, result.stdout.splitlines()):
        assert report.calls_of(name) == int(count)
    assert report.data["complete"]
    assert report.adds_up()
    assert "where or when no sensor was read" not in report.notes
    return report


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """Joules per launch: the sensor's mean power while it runs steadily, times its duration."""
    erg, joules = Ergtrace(tmp_path_factory.mktemp("alone")), {}
    for name in KERNELS:
        row = record_mix(erg, 3, name)[name]
        end_s = max(end for _, end in spans(dump(erg, "--name", name), "kernel").values()) / 1e6
        steady = ("--since", f"{end_s - 2.1:.3f}", "--until", f"{end_s - 0.1:.3f}")
        (board,) = (
            r
            for r in erg.report("--by", "sensor", *steady).rows
            if r["part"] and r["scope"] == "board"
        )
        idle = erg.report()["[idle with context]"]["watts"]
        busy = erg.report(*steady)[name]["seconds"] / board["seconds"]
        watts = (board["joules"] / board["seconds"] - (1 - busy) * idle) / busy
        joules[name] = watts * row["seconds"] / row["calls"]
        each_us = row["seconds"] / row["calls"] * 1e6
        print(f"{name} alone: {each_us:.0f} us, {watts:.0f} W, busy {busy:.1%}")
    return joules


@pytest.mark.parametrize(("order", "flags"), [("bursts", []), ("shuffle", ["--preload=opencl"])])
def test_opencl_kernels_get_their_joules(erg, alone, order, flags):
    report = record_mix(erg, 10, order, *flags)
    errors = {k: report[k]["joules"] / report[k]["calls"] / alone[k] - 1 for k in KERNELS}
    print(order, {name: f"{error:+.1%}" for name, error in errors.items()})
    assert max(map(abs, errors.values())) < 0.05


def test_opencls_clock_stays_with_the_hosts(erg):
    """Each wait ends just after a batch's last kernel, and that lag must not drift."""
    record_mix(erg, 5, "light", "--api")
    lines = dump(erg)
    ends = [end for _, end in spans(lines, "kernel").values()][63::64]
    waits = [line.split() for line in lines if "clWaitForEvents" in line]
    returns = [float(words[0]) * 1e6 + int(words[2].split("=")[1]) / 1e3 for words in waits]
    lags = [returned - end for returned, end in zip(returns, ends, strict=False)]
    fifths = [statistics.median(lags[i * len(lags) // 5 :][: len(lags) // 5]) for i in range(5)]
    print("us from a kernel's end to the return of its wait:", [round(lag, 1) for lag in fifths])
    assert min(fifths) > -5
    assert max(fifths) - min(fifths) < 30


@pytest.mark.parametrize("flag", ["--api", "--api=full"])
def test_cudas_calls_match_its_launches(erg, flag):
    erg.run("record", flag, "--", BUILD / "examples/heat", "2000")
    print(erg.run("report", "--by", "api").stdout, *dump(erg, "--calls")[-12:], sep="\n")
    tables = Tables(erg)
    calls = tables.column("calls", "calls")
    lines = dump(erg, "--name", "diffuse")
    assert spans(lines, "call").keys() == spans(lines, "kernel").keys()
    assert tables.column("device", "calls")["diffuse(float const*, float*)"] == 2000
    assert calls["cudaMalloc"] > 0
    assert tables["memory"]["rows"][0]["bytes"] == tables.column("traffic", "bytes")["cudaMalloc"]
    assert (tables["calls"]["threads"], tables.data["lost_calls"]) == (1, 0)


@needs_torch
@pytest.mark.parametrize("flag", ["--api", "--api=full"])
def test_pytorch_gives_the_three_tables(erg, flag):
    erg.run("record", flag, "--", *TORCH, "worker")
    print(erg.run("report", "--by", "api", "-n", "8").stdout)
    tables = Tables(erg)
    launches = sum(
        n for name, n in tables.column("calls", "calls").items() if "LaunchKernel" in name
    )
    kernels = sum(row["calls"] for row in erg.report().rows if row["kind"] == "kernel")
    assert launches >= kernels > 0
    assert tables["device"]["total"]["joules"] > 0
    assert tables.column("traffic", "bytes")["cudaMemcpyAsync"] > 0
    assert tables["waits"]["total"]["seconds"] > 0
    assert tables["memory"]["rows"][0]["bytes"] > 0
    assert (tables["device"]["devices"], tables.data["lost_calls"]) == (1, 0)
