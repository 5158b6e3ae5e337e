"""Ranks that share a real GPU."""

import subprocess

import pytest
from conftest import BUILD
from real_gpu import needs_gpu

pytestmark = needs_gpu
STEPS = 5000


def test_four_ranks_add_up_to_the_board(erg):
    mpirun = ["mpirun", "--oversubscribe", "--allow-run-as-root", "-n", "4"]
    command = [*mpirun, erg.binary, "record", "--", BUILD / "examples/heat", str(STEPS)]
    summary = subprocess.run(command, cwd=erg.folder, capture_output=True, text=True, check=True)
    print(summary.stderr, erg.run("report", "--by", "process").stdout)
    assert summary.stderr.count("For every kernel") == 1

    report = erg.report("--by", "process")
    ranks = sorted((row for row in report.rows if row["pid"]), key=lambda row: row["rank"])
    (board,) = (r for r in erg.report("--by", "sensor").rows if r["scope"] == "board" and r["part"])
    rows_j = sum(row["joules"] for row in report.rows if row["name"] != "[host]")
    print(f"rows over the board's counter: {rows_j / board['counter_joules']:.4f}")
    assert rows_j == pytest.approx(board["counter_joules"], rel=0.01)
    assert [row["rank"] for row in ranks] == [0, 1, 2, 3]
    assert erg.report().calls_of("diffuse") == 4 * STEPS
    assert [row["joules"] for row in ranks] == pytest.approx([ranks[0]["joules"]] * 4, rel=0.02)
    assert "another process used" not in report.notes
    assert report.data["complete"]
