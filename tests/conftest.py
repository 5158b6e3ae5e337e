"""What all tests share: the built binary, and a way to record and read reports."""

import csv
import ctypes.util
import importlib
import io
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("ERGTRACE_BUILD", ROOT / "build")).resolve()
LAUNCHER_PREFIXES = (
    "SLURM_",
    "PMIX_",
    "OMPI_",
    "FLUX_",
    "PALS_",
    "PMI_",
    "ALPS_",
    "JSM_",
    "TORCHELASTIC_",
)
TABLES = (
    "predicted_kernels",
    "predicted_regions",
    "replayed_launches",
    "kernels",
    "sensors",
    "processes",
    "hosts",
    "regions",
    "modules",
    "callpaths",
    "lines",
    "instances",
    "families",
)


def needs_installed(name):
    """Skips a test whose program or library does not work from .deps/ and is not installed.
    For root it never skips, since the set-up must have installed it."""
    folders = os.pathsep.join(folder for folder in os.get_exec_path() if "/.deps/" not in folder)
    lacks = os.geteuid() and not (
        shutil.which(name, path=folders) or ctypes.util.find_library(name)
    )
    return pytest.mark.skipif(bool(lacks), reason=f"needs {name}, which only root can install")


def wait_for(condition):
    """Waits for another process to reach a state. The deadline only ends a test that hangs."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def read_until_closed(terminal):
    """All that is written to a pty. One read is not enough, even after the writer has ended,
    because the kernel passes the text on in pieces."""
    text = b""
    with suppress(OSError):  # EIO, once the other side is closed
        while chunk := os.read(terminal, 65536):
            text += chunk
    return text


class Report:
    """One view of a recording, from its JSON."""

    def __init__(self, data):
        self.data = data
        self.rows = next(data[key] for key in TABLES if key in data)
        self.notes = " | ".join(note["text"] for note in data["notes"])

    def __getitem__(self, name):
        """The row with this name or, in a tree, with this path."""
        (row,) = (row for row in self.rows if row.get("path", row["name"]) == name)
        return row

    def __contains__(self, name):
        return any(row.get("path", row["name"]) == name for row in self.rows)

    def calls_of(self, part):
        return sum(row["calls"] for row in self.rows if part in row["name"])

    def adds_up(self):
        tops = sum(row["joules"] or 0 for row in self.rows if not row.get("depth"))
        selves = sum(row.get("self_joules", row["joules"]) or 0 for row in self.rows)
        return [tops, selves] == pytest.approx([self.data["joules"]] * 2, rel=1e-6)

    def calls(self):
        """The calls of each path of a tree, without the rows in brackets."""
        return {row["path"]: row["calls"] for row in self.rows if row["path"][0] != "["}


def line_of(path, comment):
    """The number of the line that a comment marks."""
    lines = (ROOT / "tests" / path).read_text().splitlines()
    (number,) = (i + 1 for i, text in enumerate(lines) if text.rstrip(" */").endswith(comment))
    return number


class Ergtrace:
    """Runs the real binary in a folder of the test's own."""

    def __init__(self, folder):
        self.folder = folder
        self.binary = BUILD / "bin/ergtrace"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(LAUNCHER_PREFIXES)}
        for name in ("ERGTRACE_PRICE", "ERGTRACE_CARBON", "ERGTRACE_PUE"):
            self.env.pop(name, None)
        self.env["TZ"] = "UTC"  # the zone of the generated logs

    def start(self, *words, env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [self.binary, *words],
            cwd=self.folder,
            env=self.env | (env or {}),
            errors="surrogateescape",
            **(pipes | options),
        )

    def run(self, *words, status=0, stdin="", **options):
        with self.start(*words, **options) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout=300)
            finally:
                process.kill()
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def report(self, *words):
        return Report(json.loads(self.run("report", "--format", "json", *words).stdout))

    def wait_until_recorded(self, text):
        """Waits until a running recorder has flushed an event whose line in `dump` has the text."""

        def is_recorded():
            with self.start("dump") as dump:
                return text in dump.communicate()[0]

        wait_for(is_recorded)

    def csv(self, *words):
        text = self.run("report", "--format", "csv", *words).stdout
        return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture
def erg(tmp_path):
    return Ergtrace(tmp_path)


@pytest.fixture
def ergtrace(monkeypatch):
    """The Python package of the build. No test imports it otherwise, since others would get it."""
    monkeypatch.syspath_prepend(BUILD / "lib/ergtrace/python")
    yield importlib.import_module("ergtrace")
    for name in [name for name in sys.modules if name.split(".")[0] == "ergtrace"]:
        del sys.modules[name]


FAKES = BUILD / "tests/fakes"
APP = BUILD / "tests/app"


def fake_path(*folders):
    return ":".join(str(FAKES / folder) for folder in folders)


class FakeMachine(Ergtrace):
    """Runs the real binary on fake GPUs. tests/fakes/app.c explains the steps of a program."""

    def __init__(self, folder):
        super().__init__(folder)
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_VISIBLE_DEVICES", "ERGTRACE_CUPTI"):
            self.env.pop(name, None)
        self.env["HOME"] = str(folder)
        self.env["ERGTRACE_SYSFS"] = str(folder / "sys")
        self.env["FAKE_BOARD"] = str(folder / "board")
        self.env["LD_LIBRARY_PATH"] = fake_path("nvml", "cuda", "cupti13")

    def record(self, steps, *flags, app=APP, **options):
        return self.run("record", *flags, "--", app, *steps.split(), **options)

    def start_recording(self, steps, *flags, **options):
        return self.start("record", *flags, "--", APP, *steps.split(), **options)


@pytest.fixture
def fake(tmp_path):
    yield FakeMachine(tmp_path)
    (tmp_path / "board").unlink(missing_ok=True)
