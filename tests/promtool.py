"""Prometheus's own checker, installed or unpacked by the set-up."""

import shutil
import subprocess

from conftest import ROOT

PROGRAM = shutil.which("promtool") or ROOT / ".deps/usr/bin/promtool"


def promtool(*words, stdin=None):
    """Fails the test if the program objects."""
    subprocess.run([PROGRAM, *words], input=stdin, text=True, check=True)
