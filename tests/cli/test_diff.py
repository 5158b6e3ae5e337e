"""diff, on runs whose energy is known. tests/unit/test_diff.c counts its false alarms."""

import csv
import io
import json

import logs
import pytest
from generated import Recorder, write


def make(erg, name, kernels, cpu=False, pause=False, **gpu):
    """Each kernel is (watts, seconds). They run in turn, between half seconds at 100 W."""
    node = Recorder()
    app = node.process(node.gpu(**{"model": "H100"} | gpu))
    if cpu:
        node.package(watts=1)
    app.sleep(0.5)
    for kernel, (watts, seconds) in kernels.items():
        app.launch(kernel, seconds, watts)
        app.sleep(0.5)
    if pause:
        app.launch("ergtrace_pause", 0.2, kind="pause")
    return write(erg, node, name=name)


def diff(erg, *words):
    data = json.loads(erg.run("diff", "--format", "json", *words).stdout)
    return {row["name"]: row for row in data["rows"]}, " | ".join(n["text"] for n in data["notes"])


def test_totals_then_kernels_and_those_on_one_side(erg):
    make(erg, "a", {"same": (300, 2), "slow": (400, 2), "=old()": (200, 1)})
    make(erg, "b", {"same": (303, 2), "slow": (400, 3), "fresh": (200, 1)})
    rows, notes = diff(erg, "a", "b")
    assert list(rows)[:2] == ["[total]", "slow"]
    assert {name: row["joules_verdict"] for name, row in rows.items()} == {
        "[total]": "higher",
        "slow": "higher",
        "same": "same",
        "=old()": "gone",
        "fresh": "new",
        "[idle with context]": "same",
    }
    total = rows["[total]"]
    assert (total["joules_before"], total["joules"]) == tuple(
        pytest.approx(erg.report(name).data["joules"]) for name in "ab"
    )
    assert (total["joules_before"], total["joules"]) == pytest.approx((1800, 2206))
    assert total["joules_margin"] == pytest.approx(0.05 * total["joules_before"])
    assert rows["slow"]["joules_percent"] == pytest.approx(50, abs=1)
    assert not notes

    lines = erg.run("diff", "a", "b").stdout.splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["total", "energy", "time"]
    assert any(line.startswith("=old") and "only before" in line for line in lines)
    assert "allows 5% for drift" in " ".join(lines)
    table = list(csv.DictReader(io.StringIO(erg.run("diff", "a", "b", "--format=csv").stdout)))
    assert list(table[0])[:4] == ["name", "calls", "seconds", "joules"]
    assert "'=old()" in {row["name"] for row in table}


def test_regions(erg):
    (erg.folder / "power.csv").write_text(logs.kokkos_power())
    events = logs.kokkos_events()
    for name, text in (("a", events), ("b", events.replace("solve", "iterate"))):
        (erg.folder / "events.csv").write_text(text)
        erg.run("import", "events.csv", "power.csv", "-o", name)
    rows = diff(erg, "a", "b")[0]
    assert [
        (row["name"], row["joules_verdict"]) for row in rows.values() if row["kind"] == "region"
    ] == [("iterate", "new"), ("solve", "gone")]
    assert rows["iterate"]["joules"] == pytest.approx(400, rel=0.02)
    assert "\nregion " in erg.run("diff", "a", "b").stdout


def runs(erg, side, watts):
    return [make(erg, f"{side}{i}", {"k": (power, 2)}) for i, power in enumerate(watts)]


def test_spread_decides_and_the_gate_follows(erg):
    steady, noisy = runs(erg, "a", [400, 401, 399]), runs(erg, "n", [400, 480, 400])
    higher = runs(erg, "b", [412, 413, 414])
    assert diff(erg, *steady, "--vs", *higher)[0]["k"]["joules_verdict"] == "higher"
    assert diff(erg, *steady, "--vs", *noisy)[0]["k"]["joules_verdict"] == "same"
    assert diff(erg, steady[0], higher[0])[0]["[total]"]["joules_verdict"] == "same"
    assert diff(erg, steady[0], higher[0], "--drift=1%")[0]["[total]"]["joules_verdict"] == "higher"

    failed = erg.run("diff", *steady, "--vs", *higher, "--fail-above", "2%", status=1)
    assert "energy rose by 2.9%" in failed.stderr
    erg.run("diff", *steady, "--vs", *higher, "--fail-above", "5%")
    erg.run("diff", *higher, "--vs", *steady, "--fail-above", "2%")
    assert "more runs" in erg.run("diff", *steady, "--vs", *noisy, "--fail-above", "2%").stderr


@pytest.mark.parametrize(
    ("other", "warning"),
    [
        ({"model": "A100"}, "boards: H100 before, A100 after"),
        ({"limit_w": 400}, "caps: 700 W before, 400 W after"),
        ({"cpu": True}, "differ in their sensors"),
        ({"pause": True}, "dither: off before, on after"),
    ],
)
def test_different_conditions_are_flagged(erg, other, warning):
    kernels = {"k": (300, 1)}
    assert warning in diff(erg, make(erg, "a", kernels), make(erg, "b", kernels, **other))[1]


def test_another_board_of_the_same_model_is_flagged(erg):
    for name in "ab":
        log = f"time_s,name,uuid,power.draw\n0,H100,GPU-{name},70\n1,H100,GPU-{name},70\n"
        erg.run("import", "-", "-o", name, stdin=log)
    assert "GPU-a before, GPU-b after; boards of one model differ" in diff(erg, "a", "b")[1]


@pytest.mark.parametrize("cpu", [False, True])
def test_saving_that_an_unmeasured_cpu_may_undo(erg, cpu):
    make(erg, "a", {"k": (500, 2)}, cpu)
    make(erg, "b", {"k": (300, 3)}, cpu)
    assert ("draws more than 100 W, the saving is a loss" in diff(erg, "a", "b")[1]) != cpu


def test_unknown_energy_is_not_zero_and_fails_the_gate(erg):
    make(erg, "a", {"k": (300, 1)})
    no_sensor = Recorder()
    no_sensor.process().launch("k", 1)
    write(erg, no_sensor, name="b")
    row = diff(erg, "a", "b")[0]["k"]
    assert (row["joules"], row["joules_verdict"], row["seconds_verdict"]) == (None, "", "same")
    assert "needs the energy" in erg.run("diff", "a", "b", "--fail-above=5", status=1).stderr


@pytest.mark.parametrize("words", ["a", "a b c", "a b --vs", "--vs a b", "a b --fail-above x"])
def test_wrong_use(erg, words):
    assert "--help" in erg.run("diff", *words.split(), status=2).stderr
