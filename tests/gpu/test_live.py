"""Looks at programs while they are recorded on a real GPU. Run with -s for the figures."""

import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
from conftest import BUILD, ROOT
from real_gpu import needs_gpu, needs_torch

pytestmark = [needs_gpu, needs_torch]
LLM = Path(__file__).parent / "programs/llm_load.py"
PROGRAMS = {
    "heat": ["--dither", "--rotate", "15s", "--", BUILD / "examples/heat", "140000"],
    "training": ["--", sys.executable, ROOT / "benchmarks/gpt_steps.py", "--steps", "380"],
    "serving": ["--llm", "--", sys.executable, LLM, "graphs"],
}
AGE_S = 3
LOOK_PERIOD_S = 6


def look(erg):
    began = time.perf_counter()
    covered_s = erg.report().data["seconds"]
    took_s = time.perf_counter() - began
    until = ["--until", f"{covered_s - AGE_S:.3f}s"]
    views = [[*until, "--by", by] for by in ("kernel", "region")]
    return took_s, [(words, erg.report(*words)) for words in views]


@pytest.mark.parametrize("program", PROGRAMS)
def test_live_figures_hold_the_final_ones(erg, program):
    times_s, looks, frames = [], [], []
    with erg.start("record", "-q", "--prometheus", "0", *PROGRAMS[program], stdout=None) as run:
        url = run.stderr.readline().split()[-1]
        time.sleep(2 * LOOK_PERIOD_S)
        while run.poll() is None:
            with suppress(OSError):  # the recording may have just ended
                metrics = urlopen(url).read().decode()
            took_s, views = look(erg)
            times_s.append(took_s)
            looks += [(words, live) for words, live in views if live.data["running"]]
            frames.append(erg.run("top", "-n", "1", "--rows", "6", "--by", "kernel,region").stdout)
            time.sleep(LOOK_PERIOD_S)
        stderr = run.communicate()[1]
    assert run.returncode == 0, stderr
    print(
        frames[len(frames) // 2],
        *(line[:150] for line in metrics.splitlines() if line[0] != "#"),
        sep="\n",
    )

    errors, inside = [], []
    for words, live in looks:
        final = erg.report(*words)
        assert live.data["joules"] == pytest.approx(final.data["joules"], rel=1e-6)
        assert not live.rows or live.adds_up()
        for row in final.rows:
            is_large = (row["joules"] or 0) > 0.05 * final.data["joules"]
            if is_large and row["joules_low"] and row["basis"] != "split":
                seen = live[row.get("path", row["name"])]
                assert seen["calls"] == row["calls"]
                errors.append(abs(seen["joules"] / row["joules"] - 1))
                inside.append(seen["joules_low"] <= row["joules"] <= seen["joules_high"])
    print(
        f"\n{program}: looks took {statistics.median(times_s):.2f} s, at most {max(times_s):.2f};",
        f"{len(errors)} rows differ by {statistics.median(errors):.1%}, at most {max(errors):.1%};",
        f"{sum(error <= 0.02 for error in errors)} within 2%, {sum(inside)} inside",
    )
    assert "ergtrace_run_joules_total " in metrics
    assert sum(inside) >= 0.9 * len(inside)
