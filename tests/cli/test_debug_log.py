"""ERGTRACE_LOG=debug: what it tells, and that it cannot harm the program."""

import os
import re
import signal
import socket
import subprocess
import sys

import pytest
from conftest import APP, BUILD, FAKES

PROBE = BUILD / "lib/ergtrace/libergtrace.so"
STEPS = "device 0 launch k 10 10 sync"
LINE = re.compile(r"ergtrace\[(\d+)(?: (\S+) rank (\d+))?\] ([a-z-]+): (.*)")
# `note` makes the probe log one line. SIGPIPE and SIGXFSZ are fatal, as in a C program.
PRELUDE = f"""
import ctypes, os, signal
signal.pthread_sigmask(signal.SIG_SETMASK, [])  # whatever started the tests may block signals
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
def note(text):
    ctypes.CDLL({str(PROBE)!r}, use_errno=True).ergtrace_probe_note(text)
"""


@pytest.fixture
def logged(fake):
    fake.env["ERGTRACE_LOG"] = "debug"
    return fake


def lines_of(text, component):
    matches = map(LINE.fullmatch, text.splitlines())
    return [match[5] for match in matches if match and match[4] == component]


def record_python(machine, code, **options):
    return machine.run("record", "-q", "--", sys.executable, "-c", PRELUDE + code, **options)


@pytest.mark.parametrize("env", [{}, {"ERGTRACE_LOG": ""}, {"ERGTRACE_LOG": "off"}])
def test_is_silent_unless_asked(fake, env):
    assert fake.record(STEPS, "-q", env=env).stderr == ""


def test_unknown_value_is_explained_once_and_the_program_runs(fake):
    result = fake.record(STEPS, "-q", env={"ERGTRACE_LOG": "yes"})
    assert result.stderr == (
        "ergtrace: ERGTRACE_LOG is 'yes', so nothing is logged; set it to debug or off\n"
    )
    assert fake.report()["k"]["calls"] == 10


def test_follows_a_run_from_the_variables_to_the_exit(logged):
    result = logged.record(STEPS, "-q")
    log = result.stderr
    assert result.stdout == ""
    assert all(map(LINE.fullmatch, log.splitlines()))
    assert f"CUDA_INJECTION64_PATH={PROBE}" in lines_of(log, "environment")
    assert any(line.startswith("nvml: opened") for line in lines_of(log, "sensor"))
    assert "powercap: trying" in lines_of(log, "sensor")
    assert "--preload hip" in lines_of(log, "hip")[0]
    (pid,) = re.findall(r"\[(\d+)\] cuda: attached", log)
    assert f"[{pid}] probe: {PROBE} was loaded into {APP}" in log
    assert f"process {pid}: accepted a ring for the process" in lines_of(log, "recorder")
    assert f"process {pid}: closed, with all its events flushed" in lines_of(log, "recorder")
    assert logged.report()["k"]["calls"] == 10


def test_lists_each_path_tried_for_cupti_and_why_it_failed(logged):
    folder = logged.folder / "venv/lib/python3.12/site-packages/nvidia/cu13/lib"
    folder.mkdir(parents=True)
    (folder / "libcupti.so.13").write_text("not a library")
    log = logged.record(STEPS, "-q", env={"VIRTUAL_ENV": str(logged.folder / "venv")}).stderr
    tried = lines_of(log, "cuda")
    assert any(f"{folder}/libcupti.so.13: file too short" in line for line in tried)
    assert any(line.startswith("trying /usr/local/") for line in tried)
    assert tried[-1] == "attached"


@pytest.mark.parametrize(
    ("cupti", "cause"),
    [("/none.so", "No such file"), (FAKES / "cuda/libcuda.so.1", "it lacks cuptiGetResultString")],
)
def test_says_why_cuda_did_not_attach(logged, cupti, cause):
    log = logged.record(STEPS, "-q", env={"ERGTRACE_CUPTI": str(cupti)}).stderr
    *attempts, outcome = lines_of(log, "cuda")
    assert cause in attempts[-1]
    assert outcome.startswith("not attached: no CUPTI")


def test_says_that_no_probe_was_loaded(logged):
    log = logged.run("record", "-q", "env", "-u", "CUDA_INJECTION64_PATH", APP, *STEPS.split())
    assert lines_of(log.stderr, "probe") == []
    assert lines_of(log.stderr, "recorder")[-1].startswith("no probe connected")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ERGTRACE_RECORDER=$ERGTRACE_RECORDER.gone", "Connection refused"),
        ("unset ERGTRACE_RECORDER;", "ERGTRACE_RECORDER is not set"),
        ("ulimit -f 0;", "cannot create a ring"),
    ],
)
def test_says_why_a_loaded_probe_has_no_recorder(logged, change, cause):
    log = logged.run("record", "-q", "sh", "-c", f"{change} {APP} device 0").stderr
    assert cause in lines_of(log, "probe")[1]
    assert lines_of(log, "cuda") == ["not attached: there is no recorder"]


def test_lines_of_a_job_carry_host_and_rank(logged):
    job = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_PROCID": "3"}
    log = logged.record(STEPS, "-q", env=job).stderr
    origins = {LINE.fullmatch(line).group(2, 3) for line in log.splitlines()}
    assert origins == {(socket.gethostname(), "3")}
    assert "gpu0: acquired" in lines_of(log, "lease")


def test_a_forked_child_logs_under_its_own_pid(logged):
    code = "note(b'parent')\nif os.fork(): os.wait()\nelse: note(b'child'); print(os.getpid())"
    result = record_python(logged, code)
    assert f"ergtrace[{result.stdout.strip()}] probe: note: child\n" in result.stderr


def test_text_is_escaped_and_long_lines_are_cut(logged):
    log = record_python(logged, r"note(b'a\n\x1b[2J\x9b%s'); note(b'\1' * 700)").stderr
    escaped, cut = (line for line in lines_of(log, "probe") if line.startswith("note"))
    assert escaped == r"note: a\x0a\x1b[2J\x9b%s"
    assert cut.endswith("...")
    assert len(cut) < 2048


@pytest.mark.parametrize("load", ["", "note(b'loaded before')"])
def test_a_file_that_took_descriptor_2_is_not_written(logged, load):
    code = f"""{load}
os.close(2)
os.set_inheritable(os.open('data', os.O_WRONLY | os.O_CREAT), True)
note(b'stray')
print(os.path.samestat(os.fstat(2), os.stat('data')))"""
    assert record_python(logged, code).stdout == "True\n"
    assert (logged.folder / "data").read_text() == ""


def test_a_probe_without_a_recorder_writes_to_no_file(logged):
    with (logged.folder / "data").open("w") as file:
        code = PRELUDE + "note(b'stray')"
        subprocess.run([sys.executable, "-c", code], env=logged.env, stderr=file, check=True)
    assert (logged.folder / "data").read_text() == ""


def test_a_named_pipe_that_took_descriptor_2_is_not_written(logged):
    code = """
os.mkfifo('data')
os.dup2(os.open('data', os.O_RDWR), 2)
note(b'stray')
os.write(2, b'own')
print(os.read(2, 4096))"""
    assert record_python(logged, code).stdout == "b'own'\n"


def test_the_recorders_own_stderr_may_be_a_file(logged):
    with (logged.folder / "job.err").open("w") as file:
        logged.record(STEPS, "-q", stderr=file)
    assert "attached" in lines_of((logged.folder / "job.err").read_text(), "cuda")


def test_a_pipe_without_a_reader_raises_no_signal_and_keeps_errno(logged):
    code = """
reader, writer = os.pipe()
os.dup2(writer, 2)
note(b'loads and connects')
os.close(reader)
probe = ctypes.CDLL(os.environ['ERGTRACE_PROBE'], use_errno=True)
ctypes.set_errno(77)
probe.ergtrace_probe_note(b'to nobody')
print(ctypes.get_errno(), signal.sigpending(), signal.pthread_sigmask(signal.SIG_BLOCK, []))"""
    assert record_python(logged, code).stdout == "77 set() set()\n"


def test_a_signal_that_was_pending_stays_pending(logged):
    code = """
reader, writer = os.pipe()
os.dup2(writer, 2)
os.close(reader)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
signal.raise_signal(signal.SIGPIPE)
note(b'to nobody')
print(*map(int, signal.sigpending()))"""
    assert int(record_python(logged, code).stdout) == signal.SIGPIPE


def test_a_full_pipe_drops_lines_and_counts_them(logged):
    code = """
reader, writer = os.pipe()
os.dup2(writer, 2)
for _ in range(2000):
    note(b'x' * 700)
kept = os.read(reader, 1 << 24).count(b'note: x')
note(b'last')
print(kept, os.get_blocking(2), os.read(reader, 4096).decode())"""
    kept, blocking, line = record_python(logged, code).stdout.split(maxsplit=2)
    assert blocking == "True"
    assert f"({2000 - int(kept)} earlier lines were dropped) note: last" in line


def test_a_log_file_gets_every_process_wherever_its_stderr_goes(logged):
    command = f"cd / && {APP} {STEPS} 2>/dev/null"
    result = logged.run("record", "-q", "sh", "-c", command, env={"ERGTRACE_LOG_FILE": "log"})
    log = (logged.folder / "log").read_text()
    assert result.stderr == ""
    assert "attached" in lines_of(log, "cuda")
    assert "the program ended with status 0" in lines_of(log, "recorder")


def test_a_log_file_past_the_size_limit_raises_no_signal(logged):
    command = f"ulimit -f 0; {APP} device 0 && echo survived"
    result = logged.run("record", "-q", "sh", "-c", command, env={"ERGTRACE_LOG_FILE": "log"})
    assert result.stdout == "survived\n"


def test_a_log_file_that_cannot_be_written_is_reported(logged):
    result = logged.record(STEPS, "-q", env={"ERGTRACE_LOG_FILE": "missing/log"})
    assert result.stderr.startswith("ergtrace: cannot write the debug log: No such file")


def test_a_closed_stderr_is_harmless(logged):
    logged.record(STEPS, "-q", stderr=subprocess.DEVNULL, preexec_fn=lambda: os.close(2))
    assert logged.report()["k"]["calls"] == 10


def test_help_and_doctor_mention_it(fake):
    assert "ERGTRACE_LOG=debug" in fake.run("record", "--help").stdout
    assert "ERGTRACE_LOG=debug" in fake.run("doctor", "--sensors", "cray").stdout
    log = fake.run("doctor", "--sensors", "cray", env={"ERGTRACE_LOG": "debug"}).stderr
    assert "trying libcupti.so.13: loaded" in lines_of(log, "cuda")
