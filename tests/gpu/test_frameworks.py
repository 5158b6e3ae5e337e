"""JAX, CuPy, Numba and Triton on a real GPU. Run with -s to see the reports of the guides."""

import importlib.util
import sys

import pytest
from conftest import ROOT
from real_gpu import needs_gpu, needs_torch

pytestmark = needs_gpu
EXAMPLES, PROGRAMS = ROOT / "examples", ROOT / "tests/gpu/programs"


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"needs {module}")


def record(erg, script, *words, flags=()):
    """Returns the reports by kernel and by region."""
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    erg.run("record", *flags, "--", sys.executable, script, *words, env=environment)
    reports = erg.report(), erg.report("--by", "region")
    print(erg.run("report", "-n", "10").stdout, erg.run("report", "--by", "region").stdout)
    assert all(report.adds_up() for report in reports)
    return reports


@needs("flax")
def test_example_of_jax_has_flaxs_modules_and_one_row_of_the_compiler(erg):
    _, regions = record(erg, EXAMPLES / "jax_train.py")
    step = regions["step/jit(train_step)"]
    assert step["calls"] == 300
    assert step["self_joules"] < 0.1 * step["joules"]
    for scope in ("jvp(Net)/Block_0/up", "transpose(jvp(Net))/Block_1/attention", "optimizer"):
        assert regions[f"step/jit(train_step)/{scope}"]["calls"] % 300 == 0
    assert regions["XLA compilation"]["joules"] > 0
    assert not [row for row in regions.rows if ":#" in row["name"] or "fusion" in row["name"]]


@needs("jax")
def test_scopes_that_share_a_kernel_get_their_own_launches(erg):
    _, regions = record(erg, PROGRAMS / "jax_scopes.py", "200")

    def seconds_in(scope):
        rows = [row for row in regions.rows if row["name"] == scope and row["path"][:5] == "step/"]
        return sum(row["seconds"] for row in rows)

    often, seldom = (regions[f"step/jit(model)/{scope}"] for scope in ("often", "seldom"))
    assert often["calls"] == 3 * seldom["calls"] >= 3 * 2 * 200
    assert regions["step/jit(model)/seldom/dot_general"]["calls"] >= 200
    shares = [seconds_in(scope) / seldom["seconds"] for scope in ("often", "looped", "taken")]
    assert shares == pytest.approx([3, 2, 1], rel=0.1)
    assert seconds_in("skipped") == 0


@needs("cupy")
def test_example_of_cupy_keeps_its_kernels_names(erg):
    kernels, regions = record(erg, EXAMPLES / "cupy_cg.py")
    assert regions["step/laplacian"]["calls"] == 600
    assert kernels["cupy_multiply__float32_float32_float32"]["calls"] > 600


@needs("numba_cuda")
def test_example_of_numba_has_a_readable_row_for_each_type(erg):
    kernels, _ = record(erg, EXAMPLES / "numba_heat.py")
    single, double = (
        kernels[f"diffuse<{kind}[:,::1], {kind}[:,::1], {kind}>"] for kind in ("float32", "float64")
    )
    assert single["calls"] == double["calls"] == 3001
    assert single["joules"] < double["joules"]


@needs_torch
def test_example_of_triton_has_a_row_for_each_configuration(erg):
    kernels, _ = record(erg, EXAMPLES / "triton_matmul.py", flags=["--triton"])
    small, *large = (
        kernels[
            "matmul [a=*fp16, b=*fp16, c=*fp16, SIZE=4096, "
            f"BLOCK={block}, GROUP={group}, num_warps={warps}, num_stages=3]"
        ]
        for block, group, warps in [(64, 8, 4), (128, 8, 4), (128, 32, 4), (128, 8, 8)]
    )
    assert all(row["calls"] == 4001 and row["joules"] < small["joules"] for row in large)


@needs_torch
@pytest.mark.parametrize(("flags", "of_second"), [(["--triton"], "FACTOR=5"), ([], "version=2")])
def test_configurations_with_equal_resources_are_not_merged(erg, flags, of_second):
    erg.run("record", *flags, "--", sys.executable, PROGRAMS / "triton_twins.py")
    kernels = erg.report()
    scales = [row for row in kernels.rows if row["name"].startswith("scale [")]
    calls = sorted((of_second in row["name"], row["calls"]) for row in scales)
    assert calls == [(False, 200), (True, 100)]
    assert sum(row["name"].startswith("tuned [") for row in kernels.rows) == 2
