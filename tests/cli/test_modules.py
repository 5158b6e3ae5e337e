"""PyTorch's modules, and the tie between its backward and forward passes."""

import json
import sys
from contextlib import contextmanager

import pytest
from conftest import APP, ROOT
from generated import MARK_THREAD, Recorder, write

TORCH_PYTHON = ROOT / ".deps/torch/bin/python"
TORCH_PYTHON = TORCH_PYTHON if TORCH_PYTHON.exists() else sys.executable
ENV = {"OMP_NUM_THREADS": "1", "PYTHONPATH": ""}
MARK_MODULE, MARK_FORWARD, MARK_BACKWARD = range(13, 16)
ENGINE = "autograd::engine::evaluate_function: "
NODE = ENGINE + "MmBackward0"
ACCUMULATE = ENGINE + "torch::autograd::AccumulateGrad"


class Trainer:
    """Makes the marks of `record --torch`. Every launch takes 10 ms at 300 W, which is 3 J."""

    def __init__(self, **fields):
        self.node = Recorder(**fields)
        self.app = self.node.process(self.node.gpu(0, watts=100))
        self.depth = 0
        self.app.sleep(0.2)
        self.app.mark(MARK_THREAD, "main", self.app.pid)

    @contextmanager
    def module(self, path, kind="Linear", model="Net"):
        self.app.mark(MARK_MODULE, f"{model}\t{path}\t{kind}", self.depth)
        self.depth += 1
        yield
        self.depth -= 1
        self.app.mark(MARK_MODULE, "", self.depth)

    @contextmanager
    def thread(self, name):
        main, depth = self.app.pid, self.depth
        self.app.pid, self.depth = main + len(name), 0
        self.app.mark(MARK_THREAD, name, self.app.pid)
        yield
        self.app.pid, self.depth = main, depth

    def launch(self, count=1, callpath=()):
        self.app.launch("k", 0.01, 300, count, callpath=callpath)

    def forward(self, sequence, launches=1, callpath=()):
        with self.app.region("aten::mm"):
            frames = "".join(f"@7\t{function}\tapp.py\n" for function in reversed(callpath))
            self.app.mark(MARK_FORWARD, frames, sequence)
            self.launch(launches, callpath)

    @contextmanager
    def backward_node(self, sequence):
        with self.app.region(NODE):
            self.app.mark(MARK_BACKWARD, "", sequence)
            yield

    def backward(self, *sequences, callpath=()):
        for sequence in sequences:
            with self.backward_node(sequence):
                self.launch(callpath=callpath)

    def optimizer(self):
        with self.app.region("Optimizer.step#SGD.step"):
            self.launch()

    def finish(self):
        self.app.sleep(0.2)
        return self.node


def launches(report):
    """The forward and backward launches of each row that has any."""
    return {
        row["name"]: (round(row["forward_seconds"] * 100), round(row["backward_seconds"] * 100))
        for row in report.rows
        if row["launches"] and row["forward_seconds"] is not None
    }


def two_layers(trainer, steps):
    for first in range(0, 10 * steps, 10):
        with trainer.module("", "Net"):
            for layer in range(2):
                with trainer.module(f"h.{layer}", "Block"):
                    trainer.forward(first + 2 * layer, launches=0)  # it makes no node
                    with trainer.module(f"h.{layer}.fc1"):
                        trainer.forward(first + 2 * layer)
                    trainer.forward(first + 2 * layer + 1, launches=0)  # a view
        trainer.forward(first + 4)
        with trainer.thread("pt_autograd_0"):
            trainer.backward(*(first + i for i in (4, 3, 2, 2, 1, 0, 0)))
            with trainer.app.region(ACCUMULATE):
                trainer.launch()
        trainer.optimizer()
    return trainer.finish()


def test_equal_layers_share_a_row_on_all_hosts(erg):
    other = Trainer(host="b", rank=1)
    with other.module("first"):  # so that the hosts number their modules differently
        other.forward(0, launches=0)
    write(erg, two_layers(Trainer(host="a", rank=0), 6), two_layers(other, 4))
    report = erg.report("--by", "module")
    assert launches(report) == {
        "h.*.fc1": (20, 40),
        "h.*": (0, 20),
        "[outside modules]": (10, 10),
        "[gradient accumulation]": (0, 10),
    }
    row = report["h.*.fc1"]
    assert (row["class"], row["layers"], row["calls"], row["model"]) == ("Linear", 2, 20, "Net")
    assert [row["forward_joules"], row["backward_joules"]] == pytest.approx([60, 120], rel=0.02)
    assert row["joules"] == pytest.approx(row["forward_joules"] + row["backward_joules"])
    assert row["joules_low"] < 180 < row["joules_high"]
    total = row["joules"] + report["h.*"]["joules"]
    assert [report[name]["total_joules"] for name in ("h.*", "Net")] == pytest.approx([total] * 2)
    assert (report["Net"]["joules"], report["[optimizer]"]["launches"]) == (0, 10)
    assert report.adds_up()
    assert erg.report("--by", "module").rows == report.rows  # from the cache
    assert list(erg.csv("--by", "module")[0])[:4] == ["name", "calls", "seconds", "joules"]
    text = erg.run("report", "--by", "module", "-n", "1").stdout
    assert all(part in text for part in ("h.*.fc1", "[optimizer]", "(3 more)"))
    assert set(erg.report("--by", "region").calls()) == {
        "aten::mm",
        NODE,
        ACCUMULATE,
        "Optimizer.step#SGD.step",
    }


def test_a_module_is_not_charged_for_the_gap_before_its_queued_launch(erg):
    trainer = Trainer()
    for _ in range(20):
        with trainer.module("a"), trainer.app.region("aten::mm"):
            trainer.app.busy_until_ns[0] = trainer.app.now_ns + 50_000_000
            trainer.launch(5)
    write(erg, trainer.finish())
    assert erg.report("--by", "region")["aten::mm"]["waiting_joules"] == pytest.approx(100, rel=0.1)
    report, kernel = erg.report("--by", "module"), erg.report()["k"]
    assert report["a"]["joules"] == pytest.approx(300, rel=0.02)
    for column in ("joules", "joules_low", "joules_high"):
        assert report["a"][column] == pytest.approx(kernel[column], rel=1e-3)
    for column in ("forward_joules", "total_joules"):
        assert report["a"][column] == pytest.approx(kernel["joules"])
    assert report.adds_up()


def test_names_tell_models_and_classes_apart(erg):
    trainer = Trainer()
    for model, path, kind in ("G", "n.0", "Conv"), ("G", "n.1", "ReLU"), ("D", "n.0", "Conv"):
        with trainer.module(path, kind, model), trainer.module("", "GraphModule", "GraphModule"):
            trainer.forward(0)
    write(erg, trainer.finish())
    assert set(launches(erg.report("--by", "module"))) == {"G.n.* (Conv)", "G.n.* (ReLU)", "D.n.*"}


def test_checkpoints_are_recomputed_with_another_threads_numbers(erg):
    trainer = Trainer()
    with trainer.module("a"):
        trainer.forward(0)
    with trainer.module("checkpoint"):
        trainer.forward(1, launches=0)
        with trainer.module("checkpoint.b"):
            trainer.launch()
    with trainer.thread("pt_autograd_0"):
        with trainer.backward_node(1):
            with trainer.module("checkpoint.b"):
                trainer.forward(0)
            trainer.backward(0, 0)
        trainer.backward(0)
    write(erg, trainer.finish())
    report = erg.report("--by", "module")
    assert launches(report) == {"a": (1, 1), "checkpoint.b": (1, 3)}
    assert report["checkpoint.b"]["calls"] == 1


@pytest.mark.parametrize("cause", ["unmarked", "two threads", "own thread"])
def test_a_node_of_unknown_origin_is_not_guessed(erg, cause):
    trainer = Trainer()
    for sequence, path in enumerate("ab"):
        with trainer.module(path):
            trainer.forward(sequence)
    if cause == "own thread":
        with trainer.thread("replica"), trainer.module("b"):
            trainer.launch()
    with trainer.thread("pt_autograd_0"):
        if cause == "two threads":
            with trainer.backward_node(1):  # with create_graph=True
                trainer.forward(0, launches=0)
        trainer.backward(50 if cause == "unmarked" else 0)
    write(erg, trainer.finish())
    report = erg.report("--by", "module")
    assert launches(report)["[other backward]"] == (0, 1)
    assert "100% of the backward passes' time could not be tied" in report.notes


def test_backward_lies_under_the_line_of_its_forward_operator(erg):
    trainer = Trainer()
    trainer.forward(0, callpath=("main", "attend"))
    trainer.forward(1, launches=0, callpath=("main", "slice"))
    with trainer.thread("pt_autograd_0"):
        trainer.backward(1, 0, 0, callpath=("hook",))
    write(erg, trainer.finish())
    report = erg.report("--by", "callpath")
    assert report.calls()["main/attend/[backward]/hook/k"] == 2
    assert (report["main/slice/[backward]"]["calls"], report["main/slice/[backward]"]["line"]) == (
        1,
        7,
    )
    assert report.adds_up()
    assert "could not be tied" not in report.notes


def test_call_paths_have_a_note_on_untied_backward(erg):
    trainer = Trainer()
    trainer.forward(0, callpath=("main",))
    with trainer.thread("pt_autograd_0"):
        trainer.backward(50, 0, 0, 0, callpath=("hook",))
    write(erg, trainer.finish())
    note = "25% of the backward passes' time could not be tied"
    assert all(note in erg.report("--by", "callpath").notes for _ in ("built", "cached"))


def test_the_probe_keeps_sequence_numbers_out_of_names(fake):
    ranges = ["aten::mm, seq = 3, op_id = 1", "aten::empty, op_id = 2", f"{NODE}, op_id = 3"]
    ranges += ["MmBackward0, seq = 3, op_id = 4", "aten::t, seq = 4", "the script's, 5"]
    fake.run(
        "record", APP, "device", "0", *(word for name in ranges for word in ("push", name, "pop"))
    )
    lines = [line.split() for line in fake.run("dump").stdout.splitlines()]
    assert [(line[1], line[4]) for line in lines if line[1] in ("forward", "backward")] == [
        ("forward", "value=3"),
        ("backward", "value=3"),
        ("forward", "value=4"),
    ]
    assert "they come from `record --torch`" in fake.run("report", "--by", "module").stdout


@pytest.mark.unsanitized
def test_marking_modules_changes_no_result(fake):
    program = (TORCH_PYTHON, ROOT / "tests/programs/torch_modules.py", "cpu", "eager")
    output = fake.run("record", "-q", "--torch", *program, env=ENV).stdout
    results = json.loads(output.splitlines()[-1])
    assert results["marked"] == results["plain"]
    report = fake.report("--by", "module")
    found = {row["name"]: (row["layers"], row["calls"]) for row in report.rows}
    expected = {
        "InPlace.blocks.*.relu": (2, 2),
        "Failing.blocks.*.linear": (1, 1),
        "Shared.blocks.*": (1, 2),
        "Parts.blocks.*": (2, 3),
        "Parallel": (1, 2),
        "Parallel.blocks.*": (2, 4),
        "Stack.blocks.*.linear": (2, 6),
        "Compiled": (1, 4),
        "Broken.blocks.*": (2, 4),
        "Early.blocks.*": (2, 2),
        "Late.features.blocks.*": (2, 6),
        "Lent.blocks.*": (2, 2),
        "Renumbered.* (Tanh)": (1, 1),
    }
    assert {name: found.get(name) for name in expected} == expected
    assert "Compiled.blocks.*" not in found
    assert not any("_export_root" in name for name in found)
