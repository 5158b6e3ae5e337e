"""`ergtrace.measure()` and `do_bench` on a real GPU. Run with -s, to see results as they come.

ERGTRACE_MEASURE_DATA names a folder that then keeps the readings and the times of all blocks.
"""

import importlib.util
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import mean

import pytest
from conftest import BUILD, ROOT, Ergtrace
from measure_check import run_targets
from real_gpu import HAS_GPU, needs_gpu, needs_torch

needs_triton = pytest.mark.skipif(
    bool(HAS_GPU) and not importlib.util.find_spec("triton"), reason="needs Triton"
)
pytestmark = [needs_gpu, needs_torch, needs_triton]
ENV = {
    name: os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))
    for name, first in (("PATH", BUILD / "bin"), ("PYTHONPATH", ROOT / "python"))
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = Path(os.environ.get("ERGTRACE_MEASURE_DATA") or tmp_path_factory.mktemp("measure"))
    folder.mkdir(parents=True, exist_ok=True)
    return run_targets(Ergtrace(folder.resolve()), ENV)


@pytest.mark.parametrize("workload", ["memory", "compute"])
def test_a_block_of_200_ms_is_within_3_percent_of_a_long_run(results, workload):
    assert max(map(abs, results["blocks"][workload]["errors"])) <= 0.03


def test_blocks_inside_a_long_run_at_the_power_limit_are_right_on_average(results):
    """Single blocks differ by more, since the clock swings."""
    assert abs(mean(results["blocks"]["matmul"]["errors_without_rests"])) <= 0.03


def test_a_rested_block_at_the_power_limit_says_that_a_long_run_may_differ(results):
    """The limit acts on an average, so after a rest the GPU really draws up to 15% more."""
    blocks = results["blocks"]["matmul"]
    for error, noted in zip(blocks["errors"], blocks["noted"], strict=True):
        assert abs(error) <= (0.15 if noted else 0.03)


def test_the_configurations_are_about_5_percent_apart_in_long_runs(results):
    true_j = results["ranking"]["true_joules"].values()
    assert all(1.03 < b / a < 1.06 for a, b in itertools.pairwise(true_j))


def test_do_bench_ranks_configurations_5_percent_apart_within_2_s(results):
    true_j, runs = results["ranking"]["true_joules"], results["ranking"]["runs"]
    assert sum(list(run["joules"]) == list(true_j) and run["seconds"] <= 2 for run in runs) >= 9


def test_the_example_tunes_for_energy():
    example = [sys.executable, ROOT / "examples/triton_autotune.py"]
    output = subprocess.check_output(example, env=os.environ | ENV, text=True)
    print(output)
    joules = {line.split("=")[1]: float(line.split()[0]) for line in output.splitlines()[:4]}
    assert joules[re.search(r"for energy: BLOCK: (\d+),", output)[1]] == min(joules.values())
