"""Numba's names, and the configurations of Triton's kernels."""

import shutil
import sys

import pytest
from conftest import BUILD, ROOT
from generated import Recorder, write
from replayed import Kernel, Run

# From numba-cuda 0.30.
FLAGS = "B92cw51cXTLSUwv1sDUaKthqaNgoKmjgOR3W3CwAkMXLaJtQYkOIgxJU0gCqOkEJoHkbtt"
FLAGS += "qdVhoqlspQGNFHSgJ5BnXagIA"
NUMBA = {
    f"_ZN8__main__7diffuseB2v1{FLAGS}E5ArrayIfLi2E1C7mutable7alignedEf": (
        "diffuse<float32[:,::1], float32>"
    ),
    f"_ZN8__main__7diffuseB2v2{FLAGS}E5ArrayIdLi2E1F7mutable7alignedE"
    "5ArrayIxLi1E1A7mutable7alignedEh": "diffuse<float64[::1,:], int64[:], uint8>",
    f"_ZN6cudapy4heat4noneB2v3{FLAGS}E": "heat::none",
    f"_ZN8__main__4make12_3clocals_3e7conv_2dB2v4{FLAGS}E5ArrayI9complex64Li3E1C8readonly9unalignedE"
    "8UniTupleI5ArrayIiLi1E1C7mutable7alignedELi2EE": (
        "make::conv_2d<complex64[:,:,::1], UniTuple<int32[::1], 2>>"
    ),
    f"_ZN8__main__12_3clambda_3eB2v5{FLAGS}Eb5ArrayIDhLi0E1C7mutable7alignedE": (
        "lambda<bool, float16[]>"
    ),
    f"_ZN8__main__4halfB2v6{FLAGS}E5TupleIidE": "half<Tuple<int32, float64>>",
    "_Z3getB7v160006B5cxx11f": "get[abi:v160006][abi:cxx11](float)",  # C++ has tags too
}


def kernels_of(report):
    return {row["name"]: row["calls"] for row in report.rows if row["kind"] == "kernel"}


def test_numbas_names_are_readable(erg):
    node = Recorder()
    app = node.process(node.gpu())
    for symbol in NUMBA:
        app.launch(symbol, 0.1)
    write(erg, node)
    rows = erg.report().rows
    assert {row["symbol"]: row["name"] for row in rows if row["kind"] == "kernel"} == NUMBA
    assert "\ndiffuse<float32[:,::1], float32> " in erg.run("report").stdout


def test_configurations_are_told_apart_by_their_resources(erg):
    node = Recorder()
    app = node.process(node.gpu())
    configs = {
        "matmul [num_warps=4, registers=60, shared=24576]": (600, 128, 60, 24576),
        "matmul [num_warps=4, registers=162, shared=24576]": (400, 128, 162, 24576),
        "matmul [num_warps=8, registers=162, shared=147456]": (250, 256, 162, 147456),
    }
    for watts, threads, registers, shared in configs.values():
        for blocks in (264, 528):
            resources = {"threads": threads, "registers": registers, "shared_bytes": shared}
            app.launch("matmul", 0.01, watts, 50, blocks=blocks, **resources)
        app.sleep(0.3)
    write(erg, node)
    report = erg.report()
    assert report.adds_up()
    assert kernels_of(report) == dict.fromkeys(configs, 100)
    for name, (watts, *_) in configs.items():
        assert report[name]["joules"] == pytest.approx(watts, rel=0.02)
        assert name in erg.run("report").stdout


def test_a_label_does_not_depend_on_the_other_configurations(erg):
    def record(name, *configs):
        node = Recorder()
        app = node.process(node.gpu())
        for registers, threads in configs:
            app.launch("matmul", 0.1, 500, registers=registers, threads=threads)
        app.launch("solve [n=100]", 0.1)
        write(erg, node, name=name)
        return set(kernels_of(erg.report(name))) - {"solve [n=100]"}

    two = record("two", (60, 128), (162, 128))
    assert two == {f"matmul [num_warps=4, registers={n}, shared=0]" for n in (60, 162)}
    assert two < record("three", (60, 128), (162, 128), (162, 256))
    assert record("one", (60, 128)) == {"matmul"}
    text = erg.run("report", "two").stdout
    assert "\nmatmul [registers=60] " in text
    assert "\nmatmul [registers=60] " in erg.run("diff", "two", "two").stdout
    assert "\nsolve [n=100] " in text


def test_other_kernels_keep_one_row(erg):
    node = Recorder()
    gpu = node.gpu()
    programs = [
        ["_Z5scalePf", "triton_poi_fused_add_0", "Kokkos::loop", "cudnn_generated_fort_native"],
        ["cupy_sum", "elementwise_of_user"],
        ["loop_add_fusion", "fusion_2"],
    ]
    start_ns = 0
    for names in programs:
        app = node.process(gpu)
        app.now_ns = start_ns
        for name in names:
            app.launch(name, 0.01, registers=32)
            app.launch(name, 0.01, registers=48)
        start_ns = app.now_ns
    app = node.process(gpu)
    app.now_ns = start_ns
    app.launch("any_block", 0.01, registers=32, threads=128, shared_bytes=512)
    app.launch("any_block", 0.01, registers=32, threads=256, shared_bytes=1024)
    app.launch("odd_block", 0.01, registers=32, threads=100)
    app.launch("odd_block", 0.01, registers=48)
    write(erg, node)
    assert list(kernels_of(erg.report()).values()) == [2] * 10


def test_a_burst_is_not_taken_for_a_configuration_that_it_may_not_have_measured(erg):
    kernels = [Kernel("matmul", 300e-6, 0.1, blocks=blocks) for blocks in (264, 264, 528)]
    run = Run([*kernels, Kernel("other", 200e-6, 0.02)]).run()
    launches = [i for i, launch in enumerate(run.app.kernels) if launch[2] == "matmul"]
    for count, i in enumerate(launches):
        run.app.kernels[i] = (*run.app.kernels[i][:-2], 32 + count % 3, 0)
    write(erg, run.node)
    report = erg.report()
    rows = sorted((row["name"], row["basis"]) for row in report.rows if "matmul [" in row["name"])
    replayed = [basis == "replayed" for _, basis in rows]
    assert replayed == [False, False, True]


def record_triton(fake, *flags, arguments="", library="libtriton.so"):
    package = fake.folder / "triton/compiler"
    package.mkdir(parents=True)
    for folder in (package, package.parent):
        (folder / "__init__.py").touch()
    shutil.copy(ROOT / "tests/programs/triton_standin.py", package / "compiler.py")
    shutil.copy(ROOT / "tests/programs/fake_gpu.py", fake.folder)
    shutil.copy(BUILD / "tests/fakes/nvml/libnvidia-ml.so.1", fake.folder / library)
    script = f"import ctypes, triton.compiler.compiler as c; ctypes.CDLL('./{library}')"
    fake.run("record", *flags, "--", sys.executable, "-c", f"{script}; c.main({arguments})")
    return fake.report()


def test_meta_parameters_name_the_configurations(fake):
    report = record_triton(fake, "--triton")
    label = "{} [x=*fp32, FACTOR={}, BLOCK=1024, num_warps=4, num_stages=3]".format
    assert kernels_of(report) == {label("scale", 3): 8, label("scale", 5): 4, label("alone", 1): 4}
    text = fake.run("report").stdout
    assert all(f"\n{name}  " in text for name in ("scale [FACTOR=3]", "scale [FACTOR=5]", "alone"))
    assert "Triton:alone\\tx=*fp32\\tFACTOR=1\\tBLOCK=1024\\tnum_warps=4" in fake.run("dump").stdout


def test_meta_parameters_decide_no_family(fake):
    report = record_triton(fake, "--triton", arguments="['softmax', (1, 2)]")
    assert {row["family"] for row in report.rows if row["kind"] == "kernel"} == {"other"}
    assert "\nscale [FACTOR=(1, 2)] " in fake.run("report").stdout


def test_parameters_too_long_to_keep_are_not_merged(fake):
    report = record_triton(fake, "--triton", arguments="['x' * 900 + '1', 'x' * 900 + '2']")
    assert sorted(row["calls"] for row in report.rows if "hash=" in row["name"]) == [4, 8]


def test_configurations_with_equal_resources_are_not_merged(fake):
    report = record_triton(fake)
    first = next(name for name, calls in kernels_of(report).items() if calls == 8)
    assert first.startswith("scale [num_warps=4, registers=")
    assert kernels_of(report) == {first: 8, first[:-1] + ", version=2]": 4, "alone": 4}


def test_a_kernel_that_is_loaded_twice_without_triton_keeps_one_row(fake):
    assert kernels_of(record_triton(fake, library="libother.so")) == {"scale": 12, "alone": 4}


def test_an_unknown_triton_gets_a_note_and_runs_on(fake):
    report = record_triton(fake, "--triton", arguments="understood=False")
    assert "this version of Triton is not understood (AttributeError)" in report.notes
    assert report.calls_of("scale [num_warps=") == 12


def test_triton_needs_kernels(fake):
    result = fake.run("record", "--triton", "--regions-only", "--", "true", status=2)
    assert "cannot go with --triton" in result.stderr
