"""`record --torch` and `report --by module` on a real GPU."""

import json
import sys

import pytest
from conftest import ROOT, line_of
from real_gpu import needs_gpu, needs_torch

pytestmark = [needs_gpu, needs_torch]
MODELS = (sys.executable, ROOT / "tests/gpu/programs/torch_models.py")


def test_marking_modules_changes_no_result(erg):
    program = (sys.executable, ROOT / "tests/programs/torch_modules.py", "cuda", "inductor")
    results = json.loads(erg.run("record", "-q", "--torch", *program).stdout.splitlines()[-1])
    assert results["marked"] == results["plain"]
    report = erg.report("--by", "module")
    assert report["Compiled"]["backward_seconds"] > 0
    assert report["Parallel.blocks.*.linear"]["backward_seconds"] > 0


def test_backward_goes_to_the_module_and_the_line_that_caused_it(erg):
    steps = 100
    erg.run("record", "-q", "--torch", "--callpaths", *MODELS, "ties", str(steps))
    report = erg.report("--by", "module")
    assert report.adds_up()
    # Products in the backward pass, for each one in the forward pass. A checkpoint that is not
    # reentrant stops recomputing once it has the product's inputs.
    for model, products in {"Plain": 2, "Reentrant": 3, "Recomputed": 2, "SecondOrder": 5}.items():
        product, scale = report[f"{model}.product"], report[f"{model}.scale"]
        assert product["calls"] == steps
        assert product["backward_seconds"] / product["forward_seconds"] == pytest.approx(
            products, rel=0.15
        )
        assert 0 < scale["backward_seconds"] < product["backward_seconds"] / 8

    paths = erg.report("--by", "callpath", "--python")
    line = line_of("gpu/programs/torch_models.py", "# the product")
    tied = [row for row in paths.rows if row["kind"] == "backward" and row["line"] == line]
    assert len(tied) >= 4
    assert all(row["path"].startswith("torch_models.py/ties/") for row in tied)
    assert paths.adds_up()


@pytest.mark.parametrize(
    ("model", "name", "kind", "layers"),
    [
        ("gpt2", "transformer.h.*.mlp.c_fc", "Conv1D", 12),
        ("resnet", "layer3.*.conv2", "Conv2d", 6),
    ],
)
def test_equal_layers_of_real_models_share_a_row(erg, model, name, kind, layers):
    pytest.importorskip({"gpt2": "transformers", "resnet": "torchvision"}[model])
    steps = 60
    erg.run("record", "-q", "--torch", *MODELS, model, str(steps))
    report = erg.report("--by", "module")
    row = report[name]
    assert (row["class"], row["layers"], row["calls"]) == (kind, layers, layers * steps)
    assert 1 < row["backward_seconds"] / row["forward_seconds"] < 4
    assert report.adds_up()
    assert "[other backward]" not in report
    assert report["[optimizer]"]["joules"] > 0
    backward_s = sum(row["backward_seconds"] or 0 for row in report.rows)
    regions = erg.report("--by", "region")
    assert backward_s == pytest.approx(regions["step/backward"]["launch_seconds"], rel=0.01)
    assert len(erg.report("--each", "step").rows) == steps
