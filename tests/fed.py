"""A finished recording, written again as a running one by tests/programs/feed_recording.c."""

import os
import subprocess
from contextlib import contextmanager


class Feed:
    def __init__(self, process):
        self.process = process
        self.seconds = 0

    def say(self, line):
        self.process.stdin.write(f"{line}\n")
        self.process.stdin.flush()
        return float(self.process.stdout.readline())

    def write_until(self, seconds):
        self.seconds = seconds
        self.say(seconds)

    def fit_until(self, seconds, every=3):
        """Writes on, with the recorder's live fit. Returns the CPU seconds of that fit."""
        spent = 0
        while self.seconds < seconds:
            self.write_until(min(self.seconds + every, seconds))
            spent += self.say("fit")
        return spent


@contextmanager
def fed(build, source, target, metrics=None):
    """The recording ends with the block."""
    command = [build / "tests/feed_recording", source, target]
    env = os.environ | ({"METRICS_FILE": str(metrics)} if metrics else {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, text=True, **pipes) as run:
        yield Feed(run)
    assert run.returncode == 0
