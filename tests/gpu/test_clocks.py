"""Dips and the model of other clocks on a real GPU."""

import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT
from real_gpu import needs_gpu, needs_torch

pytestmark = [needs_gpu, needs_torch]
STEPS = (sys.executable, Path(__file__).parent / "programs/clock_steps.py")


@pytest.mark.parametrize("kind", ["decode", "prefill"])
def test_a_step_is_predicted_in_bands_of_clocks_that_the_fit_did_not_see(erg, kind):
    pytest.importorskip("cupy", reason="needs CuPy")
    flags = ("--replay", "--replay-skip", "own_stamp")
    erg.run("record", *flags, "--", *STEPS, kind, "25", "steps.json")
    check = (ROOT / "benchmarks/clock_accuracy.py", "ergtrace.erg", "steps.json", "--build", BUILD)
    assert subprocess.run([sys.executable, *check], cwd=erg.folder).returncode == 0
