"""deploy/slurm's prolog and epilog, with stand-ins for sacct and sacctmgr."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, wait_for

# The first row is an earlier run of the job, before it was requeued.
SACCT = """#!/bin/sh
echo "7|1000|2000|1|ergtrace: gpu_joules=5 gpus=1/1 nodes=1/1"
echo "7|$(($(date +%s) - 1000))|$(date +%s)|$NODES|site note"
"""
SACCTMGR = '#!/bin/sh\necho "$@" > "$HOME/draft" && mv "$HOME/draft" "$HOME/stored"\n'


class Cluster:
    def __init__(self, fake):
        self.folder, self.scripts = fake.folder, fake.folder / "slurm"
        self.env = fake.env | {"FAKE_GPU_COUNT": "4", "NODES": "1"}
        shutil.copytree(ROOT / "deploy/slurm", self.scripts)
        for name, text in (("sacct", SACCT), ("sacctmgr", SACCTMGR)):
            (self.scripts / name).write_text(text)
            (self.scripts / name).chmod(0o755)
        with (self.scripts / "settings.sh").open("a") as settings:
            settings.write(
                f"PATH={self.scripts}:{fake.binary.parent}:{Path(sys.executable).parent}:$PATH\n"
                "ERGTRACE_SLURM_RUN=$HOME/$SLURMD_NODENAME ERGTRACE_SLURM_SPOOL=$HOME/spool\n"
            )

    def call(self, script, node, gpus="", job="7"):
        env = {"SLURM_JOB_ID": job, "SLURM_JOB_NUM_NODES": self.env["NODES"]}
        env |= {"SLURMD_NODENAME": node, "SLURM_JOB_GPUS": gpus}
        done = subprocess.run([self.scripts / script], env=self.env | env, capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")

    def stored(self):
        wait_for((self.folder / "stored").exists)
        return (self.folder / "stored").read_text()


@pytest.fixture
def cluster(fake):
    return Cluster(fake)


def test_the_nodes_of_a_job_are_summed_into_its_latest_run(cluster):
    cluster.env["NODES"] = "3"
    nodes = {"n1": "1,3", "n2": "0", "n3": ""}
    for node, gpus in nodes.items():
        cluster.call("prolog.sh", node, gpus)
    paths = [cluster.folder / node / "7.0/summary.json" for node in ("n1", "n2")]
    wait_for(lambda: all(path.exists() for path in paths))
    with paths[0].open() as first, paths[1].open() as second:
        for node in nodes:
            cluster.call("epilog.sh", node)
        stored = cluster.stored()
        summaries = json.load(first), json.load(second)
    assert [[x["name"] for x in s["sensors"]] for s in summaries] == [["gpu1", "gpu3"], ["gpu0"]]
    assert re.search(r"jobid=7 starttime=2\S+ endtime=\S+ set AdminComment=site note; erg", stored)
    assert stored.endswith(" nodes=3/3\n")
    # On a loaded machine, a monitor may start too late to count, or end before its first reading.
    joules, gpus = re.search(r"gpu_joules\w*=?(\d*) gpus=(\d)/3", stored).groups()
    assert ("gpu_joules=" in stored) == (gpus == "3")
    if gpus == "3":
        assert int(joules) == pytest.approx(sum(s["joules"] for s in summaries), abs=0.51)


@pytest.mark.parametrize(
    ("other_job", "workloads", "expected"),
    [
        ("", ["7"], "gpu_joules=900 gpus=1/1"),
        ("8", ["7"], "gpu_joules_estimate=300 low=100 high=500 shared_gpus=1 gpus=1/1"),
        ("", ["7", "9"], "gpu_joules_estimate=300 low=100 high=500 shared_gpus=1 gpus=1/1"),
        ("8", [], "gpu_joules_unknown gpus=0/1"),
    ],
)
def test_a_shared_gpu_gives_an_estimate(cluster, other_job, workloads, expected):
    energy = {"sensor": "gpu2", "joules": 300, "low_joules": 100, "high_joules": 500}
    summary = {
        "seconds": 1000,
        "sensors": [{"name": "gpu2", "joules": 900}],
        "workloads": [energy | {"slurm_job": job} for job in workloads],
        "notes": [],
    }
    (cluster.scripts / "ergtrace").symlink_to(shutil.which("true"))
    cluster.call("prolog.sh", "n1", "2")
    cluster.call("prolog.sh", "n1", "2" if other_job else "1", job="8")
    (cluster.folder / "n1/7.0/summary.json").write_text(json.dumps(summary))
    cluster.call("epilog.sh", "n1")
    assert cluster.stored().endswith(f"ergtrace: {expected} nodes=1/1\n")


def test_a_gpu_that_lost_its_readings_does_not_count_as_measured(cluster):
    summary = {
        "seconds": 1000,
        "sensors": [{"name": "gpu1", "joules": 900}, {"name": "gpu10", "joules": 20}],
        "workloads": [],
        "notes": [{"code": "readings_partial", "text": "gpu10 gave readings for only 2 s"}],
    }
    (cluster.scripts / "ergtrace").symlink_to(shutil.which("true"))
    cluster.call("prolog.sh", "n1", "1,10")
    (cluster.folder / "n1/7.0/summary.json").write_text(json.dumps(summary))
    cluster.call("epilog.sh", "n1")
    assert cluster.stored().endswith("ergtrace: gpu_joules_partial=900 gpus=1/2 nodes=1/1\n")


def test_a_broken_installation_fails_no_job(cluster):
    (cluster.scripts / "settings.sh").unlink()
    cluster.call("prolog.sh", "n1", "0")
    cluster.call("epilog.sh", "n1")
