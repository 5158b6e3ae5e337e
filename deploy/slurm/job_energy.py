"""Puts a job's GPU energy in Slurm's database. epilog.sh starts it on each of the job's nodes.

It stops the node's monitor, and leaves the node's part in the spool folder. The first node to
finish waits for the others' parts, and writes their sum once. Problems go to the system log.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import syslog
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

MONITOR_EXIT_S = 15
COMMAND_TIMEOUT_S = 60
# The monitor starts a moment after the job. If it missed more than this, it measured only a part.
START_UP_S, START_UP_SHARE = 5, 0.02
# With one of these notes, a sensor's joules leave out some of the time.
MISSING_TIME_CODES = ("readings_partial", "readings_lost", "counter_froze")
OUR_TEXT = re.compile(r"(?:; )?ergtrace: [^;]*")


@dataclass
class Part:
    """One node's GPUs. A shared GPU counts only with the job's estimate, which is above idle."""

    joules: float = 0
    low_joules: float = 0
    high_joules: float = 0
    gpus: int = 0
    shared_gpus: int = 0
    missing_gpus: int = 0


@dataclass
class Record:
    """The row of one run of the job in Slurm's database."""

    start: int
    end: int
    nodes: int
    comment: str


def wait_for(attempt: Callable[[], T], seconds: float) -> T:
    """Returns the first true result, or the last one. The pauses grow, to spare the servers."""
    deadline, pause_s = time.monotonic() + seconds, 0.05
    while not (result := attempt()) and time.monotonic() < deadline:
        time.sleep(max(min(pause_s, deadline - time.monotonic()), 0))
        pause_s = min(2 * pause_s, 10)
    return result


def words_in(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").split()
    except OSError:
        return []


def stop_monitor(run: Path, name: str) -> None:
    def is_running() -> bool:  # and is not a later process with its pid
        return f"/{name}/summary.json" in " ".join(words_in(Path(f"/proc/{pid}/cmdline")))

    pid = int((words_in(run / "pid") or ["0"])[0])
    for how in (signal.SIGTERM, signal.SIGKILL):
        try:
            if is_running():
                os.kill(pid, how)
        except ProcessLookupError:
            return
        wait_for(lambda: not is_running(), MONITOR_EXIT_S)


def read_summary(run: Path, seconds: float) -> dict[str, Any] | None:
    try:
        summary: dict[str, Any] = json.loads((run / "summary.json").read_text())
    except (OSError, ValueError):
        return None
    return summary if summary["seconds"] >= seconds * (1 - START_UP_SHARE) - START_UP_S else None


def add_gpu(part: Part, gpu: str, summary: dict[str, Any], ids: list[str], shared: bool) -> bool:
    """Returns False if the job's energy on that GPU is unknown."""
    joules = next((x["joules"] for x in summary["sensors"] if x["name"] == gpu), None)
    codes = [x["code"] for x in summary["notes"] if re.match(rf"{gpu}\b", x["text"])]
    if joules is None or any(code in MISSING_TIME_CODES for code in codes):
        return False
    workloads = [x for x in summary["workloads"] if x["sensor"] == gpu and x["slurm_job"]]
    own = [x for x in workloads if x["slurm_job"] in ids]
    if not shared and len(own) == len(workloads):
        part.joules += joules
        part.low_joules += joules
        part.high_joules += joules
        return True
    # Without Slurm's cgroups, or the driver's utilization, nothing is known to be the job's.
    if not own or any(x["joules"] is None for x in own):
        return False
    part.shared_gpus += 1
    part.joules += sum(x["joules"] for x in own)
    part.low_joules += sum(x["low_joules"] for x in own)
    part.high_joules += min(sum(x["high_joules"] for x in own), joules)
    return True


def part_of_node(run: Path, job: str, seconds: float) -> Part:
    gpus, shared = sorted(set(words_in(run / "gpus"))), words_in(run / "shared")
    summary, part = read_summary(run, seconds), Part(gpus=len(gpus))
    for gpu in gpus:
        ids = [job, *words_in(run / "sluid")]
        if not summary or not add_gpu(part, gpu, summary, ids, gpu in shared):
            part.missing_gpus += 1
    if part.missing_gpus:
        why = "it is shared, or lacks readings" if summary else " ".join(words_in(run / "log"))
        why = why or "the monitor was killed"
        log(job, f"the energy of {part.missing_gpus} of its GPUs is unknown: {why[:300]}")
    return part


def gather_parts(job: str, name: str, part: Part, nodes: int, wait_s: float) -> list[Part]:
    """Returns the parts of all nodes that reported, or none if another node gathers them."""
    cluster = os.environ.get("SLURM_CLUSTER_NAME", "cluster")
    folder = Path(os.environ["ERGTRACE_SLURM_SPOOL"]) / f"{cluster}-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{os.environ['SLURMD_NODENAME']}.draft"
    draft.write_text(json.dumps(asdict(part)))
    try:
        (folder / "gatherer").mkdir()  # atomic, also over NFS
    except FileExistsError:
        draft.rename(draft.with_suffix(".json"))
        return []
    draft.rename(draft.with_suffix(".json"))
    if not wait_for(lambda: len(list(folder.glob("*.json"))) >= nodes, wait_s):
        log(
            job,
            f"not all nodes reported; check PrologFlags=Alloc, and that all share {folder.parent}",
        )
    parts = [Part(**json.loads(path.read_text())) for path in folder.glob("*.json")]
    shutil.rmtree(folder, ignore_errors=True)
    return parts


def describe(parts: list[Part], nodes: int) -> str:
    """The figure's key says what it is, so that no script takes a part or an estimate for more."""
    total = Part(**{key: sum(getattr(x, key) for x in parts) for key in asdict(Part())})
    measured = total.gpus - total.missing_gpus
    key = "gpu_joules"
    if total.missing_gpus or len(parts) < nodes:
        key += "_partial"
    if total.shared_gpus:
        key += "_estimate"
    words = [f"{key}={total.joules:.0f}" if measured else "gpu_joules_unknown"]
    if total.shared_gpus:
        words += [f"low={total.low_joules:.0f}", f"high={total.high_joules:.0f}"]
        words += [f"shared_gpus={total.shared_gpus}"]
    words += [f"gpus={measured}/{total.gpus}", f"nodes={len(parts)}/{nodes}"]
    return "ergtrace: " + " ".join(words)


def slurm(*words: str) -> subprocess.CompletedProcess[str]:
    # Times are seconds since 1970 on the way out, and UTC on the way in.
    env = {**os.environ, "SLURM_TIME_FORMAT": "%s", "TZ": "UTC"}
    try:
        return subprocess.run(
            words,
            env=env,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 1, "", "no answer")


def find_record(job: str, field: str, started: float, ended: float) -> Record | None:
    """A requeued job has a row for each run. This is the one that ran when the monitor did."""
    columns = f"--format=JobIDRaw,Start,End,NNodes,{field}"
    listed = slurm("sacct", "--allusers", "-DXnP", "--jobs", job, columns).stdout
    for row in reversed(re.split(r"^(?=\d+\|)", listed, flags=re.MULTILINE)):
        if match := re.fullmatch(rf"{job}\|(\d+)\|(\d+)\|(\d+)\|(.*)\n", row, re.DOTALL):
            record = Record(int(match[1]), int(match[2]), int(match[3]), match[4])
            if record.start <= ended + 1 and record.end >= started - 1:
                return record
    return None


def nodes_in(text: str) -> int:
    match = re.search(r"ergtrace: [^;]* nodes=(\d+)/", text)
    return int(match[1]) if match else 0


def store(job: str, field: str, record: Record, text: str) -> None:
    if nodes_in(record.comment) >= nodes_in(text):
        return  # this node was late, and the others' sum says more
    theirs = OUR_TEXT.sub("", record.comment).removeprefix("; ")
    if re.search(r"""[^ -~]|[A-Z"'\\]""", theirs):
        log(job, f"sacctmgr would alter the text in its {field}; choose another field. {text}")
        return
    # Without a time, sacctmgr takes the job's latest row, which may be that of its next run.
    since, until = (
        time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(x)) for x in (record.start, record.end)
    )
    where = [f"jobid={job}", f"starttime={since}", f"endtime={until}"]
    comment = f"{theirs}; {text}" if theirs else text
    done = slurm("sacctmgr", "-i", "modify", "job", "where", *where, "set", f"{field}={comment}")
    if done.returncode:
        log(job, f"sacctmgr failed ({' '.join((done.stderr + done.stdout).split())}). {text}")


def log(job: str, message: str) -> None:
    syslog.syslog(syslog.LOG_WARNING, f"job {job}: {message}")


def finish(run: Path, name: str, job: str) -> None:
    field, wait_s = os.environ["ERGTRACE_SLURM_FIELD"], float(os.environ["ERGTRACE_SLURM_WAIT_S"])
    try:
        stop_monitor(run, name)
        started, ended = ((run / x).stat().st_mtime for x in ("gpus", "ended"))
        nodes = int((words_in(run / "nodes") or ["0"])[0])
        part = part_of_node(run, job, ended - started)
    finally:
        shutil.rmtree(run, ignore_errors=True)

    def await_record() -> Record | None:
        return wait_for(lambda: find_record(job, field, started, ended), wait_s)

    record = None if nodes else await_record()
    nodes = record.nodes if record else nodes
    parts = gather_parts(job, name, part, nodes, wait_s) if nodes > 1 else [part]
    if not any(x.gpus for x in parts):
        return
    if record := await_record():
        store(job, field, record, describe(parts, max(nodes, record.nodes)))
    else:
        log(job, f"sacct does not show it as ended. {describe(parts, nodes)}")


def main() -> None:
    run = Path(sys.argv[1])
    name = run.name.removeprefix("ended-")
    job = name.split(".")[0]
    syslog.openlog("ergtrace-slurm")
    try:
        finish(run, name, job)
    except (OSError, ValueError, KeyError, TypeError) as error:
        log(job, f"its energy was not stored: {error!r}")


if __name__ == "__main__":
    main()
