"""The check of the layers, which CI runs on src/, finds what it should."""

import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"monitor/a.c": "power/b.h", "power/b.h": ""}, ""),
        ({"monitor/a.c": "report/b.h", "report/b.h": ""}, "monitor may not include report/b.h"),
        ({"bench/a.c": "diff/b.h", "diff/b.h": ""}, "bench may not include diff/b.h"),
        ({"new/a.c": "base/b.h", "base/b.h": ""}, "new may not include base/b.h"),
        (
            {"base/a.c": "base/b.h", "base/a.h": "", "base/b.c": "base/a.h", "base/b.h": ""},
            "these include each other",
        ),
        ({f"base/{i}.c": "" for i in range(21)}, "src/base: 21 files"),
    ],
)
def test_check(tmp_path, files, said):
    for name, header in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f'#include "{header}"\n' if header else "")
    check = [sys.executable, ROOT / "scripts/check_layers.py", tmp_path]
    done = subprocess.run(check, capture_output=True, text=True, check=False)
    assert (done.returncode, said in done.stderr) == (bool(said), True)
