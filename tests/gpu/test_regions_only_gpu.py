"""record --regions-only on a real GPU. Run with -s to see each report."""

import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD
from real_gpu import TORCH, needs_gpu, needs_torch

pytestmark = needs_gpu
MODELS = (sys.executable, Path(__file__).parent / "programs/replay_models.py")


def regions_of(erg, *command, flags=("--regions-only",)):
    result = erg.run("record", "-q", *flags, "--", *command)
    print(erg.run("report", "--by", "region", "-v").stdout)
    report = erg.report("--by", "region")
    assert report.data["complete"]
    assert (report if report.rows else erg.report()).adds_up()
    assert "launches_untimed" not in {note["code"] for note in report.data["notes"]}
    return result, report


def test_streams_captures_and_resets(erg):
    result, report = regions_of(erg, BUILD / "tests/stream_hazards")
    assert result.stdout == "right\n"
    for name in ("events", "legacy", "queued", "blocking", "per thread", "before capture", "graph"):
        assert report[name]["launch_seconds"] == pytest.approx(0.3, rel=0.03), name
    assert not report["capture"]["launches"]


def test_threads_graphs_cooperative_and_dependent_launches(erg):
    result, _ = regions_of(erg, BUILD / "tests/hazards")
    assert result.stdout == "in_graph 20000\ncooperative 4000\ndependent 4000\non_thread 16000\n"


@needs_torch
def test_regions_get_the_energy_that_full_tracing_gives_them(erg):
    _, grouped = regions_of(erg, *TORCH, "alternating")
    _, traced = regions_of(erg, *TORCH, "alternating", flags=())
    for name in ("products", "sums"):
        assert grouped[name]["joules"] == pytest.approx(traced[name]["joules"], rel=0.04)


@needs_torch
def test_the_phases_of_a_training_step(erg):
    _, report = regions_of(erg, *TORCH, "phases", flags=("--torch", "--regions-only"))
    forward, backward = (report[f"step/{name}"] for name in ("forward", "backward"))
    assert 1.3 < backward["dynamic_joules"] / forward["dynamic_joules"] < 2.3
    assert not any("aten::" in row["name"] for row in report.rows)


@needs_torch
@pytest.mark.parametrize("model", ["llama_graph", "jax_training"])
def test_results_are_unchanged(erg, model):
    untraced = subprocess.run([*MODELS, model, "100"], capture_output=True, text=True, check=True)
    assert regions_of(erg, *MODELS, model, "100")[0].stdout == untraced.stdout
