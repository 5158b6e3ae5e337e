"""`monitor`'s estimates for processes. unit/test_process_ledger.c tests their accuracy."""

import json
import os
import re
import struct
import subprocess
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection

import pytest
from conftest import APP, wait_for
from promtool import promtool


@contextmanager
def running(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


def start_app(fake, steps):
    """Its first step is to take a context, and its last to wait."""
    words = [APP, "device", "0", "say", "ready", *steps.split(), "wait"]
    app = subprocess.Popen(words, env=fake.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert app.stdout.readline() == b"ready\n"
    return app


def lines_of(path, schema):
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [line for line in map(json.loads, lines) if line["schema"] == schema]


def summary_of(fake, quirks, *words):
    env = {"FAKE_QUIRKS": quirks}
    done = fake.run("monitor", "-i", "100ms", "-d", "300ms", "--json", "-", *words, env=env)
    summary = json.loads(done.stdout)
    summary["codes"] = {note["code"] for note in summary["notes"]}
    return summary, [row for row in summary["processes"] if row["kind"] == "process"]


def test_a_process_is_in_every_output(fake):
    log, fake.env["FAKE_QUIRKS"] = fake.folder / "power.jsonl", "true-utilization"
    with ExitStack() as stack:
        app = stack.enter_context(running(start_app(fake, "wait launch a@400 10 100000 sync")))
        words = "monitor", "-o", log, "--json", "summary.json", "--prometheus", "0"
        monitor = stack.enter_context(running(fake.start(*words)))
        port = int(re.search(r":(\d+)/metrics", monitor.stderr.readline())[1])

        def own_lines():
            return [x for x in lines_of(log, "ergtrace_process") if x["pid"] == app.pid]

        wait_for(own_lines)
        app.stdin.write(b"\n")
        app.stdin.flush()
        wait_for(
            lambda: own_lines()[-1]["busy_seconds"] > 0.5 > own_lines()[-1]["recent_watts"] / 50
        )
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/metrics")
        metrics = connection.getresponse().read().decode()
        connection.close()
        monitor.terminate()
        text = monitor.communicate()[1]

    summary = json.loads((fake.folder / "summary.json").read_text())
    row = summary["processes"][0]
    assert (row["pid"], row["estimate"]) == (app.pid, True)
    assert row["low_joules"] < 400 < row["high_joules"]
    assert sum(x["joules"] or 0 for x in summary["processes"]) == pytest.approx(summary["joules"])
    assert re.search(rf"estimate +at least +at most.*\ngpu0 +{app.pid} .*\ngpu0 +\(idle\)", text)

    assert own_lines()[-1]["joules"] == pytest.approx(row["joules"])
    for schema in ("ergtrace_sensor", "ergtrace_process"):
        shapes = {
            tuple((key, len(x) if isinstance(x, str) else type(x)) for key, x in line.items())
            for line in lines_of(log, schema)
        }
        assert len(shapes) == 1
    assert '"name"' not in log.read_text()

    promtool("check", "metrics", stdin=metrics)
    counted = re.findall(r"^ergtrace_workload_estimated_joules_total\S* .* (\S+)$", metrics, re.M)
    assert sum(map(float, counted)) > 200
    assert "pid" not in metrics


@pytest.mark.parametrize("quirk", ["mig", "mps"])
def test_without_utilization_the_energy_is_unassigned(fake, quirk):
    with running(start_app(fake, "")), running(start_app(fake, "")):
        summary, processes = summary_of(fake, quirk)
    assert [(row["joules"], row["basis"]) for row in processes] == [(None, "incomplete")] * 2
    assert summary["processes"][-1]["joules"] == pytest.approx(summary["joules"])
    assert summary["processes"][-2]["joules"] is None  # it was never idle
    assert any(quirk.upper() in note["text"] for note in summary["notes"])


def test_a_pid_of_another_namespace_has_no_name(fake):
    with running(start_app(fake, "")) as app:
        summary, processes = summary_of(fake, "container")
        assert summary_of(fake, "", "--no-processes")[0]["processes"] == []
    assert [(row["pid"], row["name"]) for row in processes] == [(app.pid + 5000000, "")]
    assert "processes_not_found" in summary["codes"]


def test_another_users_process_has_no_name(fake):
    is_root = os.getuid() == 0
    with running(subprocess.Popen(["sleep", "600"], user=65534 if is_root else None)) as other:
        pid = other.pid if is_root else 1
        (fake.folder / "board").write_bytes(struct.pack("i", pid))  # it holds a context
        _, processes = summary_of(fake, "")
    assert [(row["pid"], row["name"]) for row in processes] == [(pid, "")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--format xml", "jsonl"),
        ("--format jsonl -o a.erg", "would be a recording"),
        ("-o a.jsonl --fields energy", "fixed members"),
        ("--format jsonl --json -", "the same place"),
    ],
)
def test_bad_options(fake, words, message):
    assert message in fake.run("monitor", *words.split(), status=2).stderr
