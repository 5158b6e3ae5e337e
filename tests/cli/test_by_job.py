"""`report --by job` over separate recordings of one host."""

import json
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, wait_for
from generated import NS_PER_S, START_NS, Recorder, to_ns, write

IDLE_W = 100
SLICE_S, SWITCH_S = 0.0021, 0.0002  # as on an H200
SHARED_ROW = "[idle or other processes]"


class Job(Recorder):
    """A recorder that runs from `start_s`, and samples the GPU that all jobs of its `Host` load."""

    def __init__(self, start_s, end_s, **fields):
        super().__init__(seconds=end_s, **fields)
        self.start_ns = START_NS + to_ns(start_s)
        self.board = self.gpu(watts=IDLE_W)
        self.app = self.process(self.board)
        self.dynamic_j = 0
        for fact in self.facts:
            fact["t_ns"] = self.start_ns
            if fact["fact"] == "clock":
                fact["wall_ns"] += to_ns(start_s)

    def ran(self, start_s, end_s, name="kernel"):
        self.app.now_ns = to_ns(start_s)
        self.app.launch(name, end_s - start_s)
        self.app.now_ns = 0

    def tables(self):
        tables = super().tables()
        end_ns = START_NS + self.end_ns()
        tables["sensors"] = [row for row in tables["sensors"] if self.start_ns <= row[1] <= end_ns]
        return tables


class Host:
    def __init__(self):
        self.loads, self.jobs, self.strangers = [], {}, []

    def job(self, name, start_s=0, end_s=6, **fields):
        self.jobs[name] = Job(start_s, end_s, **fields)
        return self.jobs[name]

    def draw(self, job, start_s, end_s, watts):
        self.loads.append((to_ns(start_s), to_ns(end_s), watts - IDLE_W))
        if job:
            job.dynamic_j += (end_s - start_s) * (watts - IDLE_W)

    def alternate(self, works, start_s=0.5, end_s=5.5):
        """Jobs, or a stranger for None, run bursts in a random order."""
        dice = random.Random(1)
        while start_s < end_s - 0.06:
            (job, watts), until_s = dice.choice(works), start_s + dice.uniform(0.01, 0.05)
            self.draw(job, start_s, until_s, watts)
            if job:
                job.ran(start_s, until_s)
            start_s = until_s + dice.uniform(0, 0.02)

    def time_slice(self, works, start_s=0.5):
        """Each is (job, watts, each launch's seconds). A launch spans the others' slices."""
        queue = [[*work, None] for work in works]
        while queue:
            job, watts, left, began_s = turn = queue.pop(0)
            until_s = start_s + SLICE_S
            while left and start_s < until_s - 1e-9:
                began_s = began_s or start_s
                run_s = min(left[-1], until_s - start_s)
                self.draw(job, start_s, start_s + run_s, watts)
                start_s += run_s
                left[-1] -= run_s
                if left[-1] < 1e-9:
                    job.ran(began_s, start_s)
                    left.pop()
                    began_s = None
            start_s += SWITCH_S if queue else 0
            if left:
                queue.append([*turn[:3], began_s])

    def write(self, erg):
        """Each recorder lists the other jobs and the strangers as other processes."""
        spans = {job: (job.start_ns, START_NS + job.end_ns()) for job in self.jobs.values()}
        strangers = [(START_NS + to_ns(a), START_NS + to_ns(b)) for a, b in self.strangers]
        for name, job in self.jobs.items():
            end_ns = job.end_ns()
            job.board.loads = [(a, min(b, end_ns), w) for a, b, w in self.loads if a < end_ns]
            others = [span for other, span in spans.items() if other is not job] + strangers
            for t_ns in range(*spans[job], NS_PER_S):
                count = sum(start <= t_ns < end for start, end in others)
                job.board.samples.append(("other_processes", t_ns, count))
            write(erg, job, name=name)


def by_job(erg, *words):
    """The rows by name, and the JSON's other members under None."""
    data = json.loads(erg.run("report", "--by", "job", "--format", "json", *words).stdout)
    assert sum(row["joules"] or 0 for row in data["jobs"]) == pytest.approx(data["joules"])
    data["codes"] = {note["code"] for note in data["notes"]}
    return {row["name"]: row for row in data["jobs"]} | {None: data}


def covers(row, job):
    return row["dynamic_joules_low"] <= job.dynamic_j <= row["dynamic_joules_high"]


def assert_separated(rows, host):
    for name, job in host.jobs.items():
        row = rows[name]
        assert row["dynamic_joules"] == pytest.approx(job.dynamic_j, rel=0.03)
        assert covers(row, job)
        assert row["dynamic_joules_high"] - row["dynamic_joules_low"] < 0.3 * job.dynamic_j
        assert row["idle_joules"] == pytest.approx(IDLE_W * row["seconds"], rel=0.05)
    assert SHARED_ROW not in rows
    assert "gpu_shared" not in rows[None]["codes"]


@pytest.fixture
def pair():
    """Both jobs run a kernel of the same name."""
    host = Host()
    hot, light = host.job("hot.erg", command="train"), host.job("light.erg", command="serve")
    host.alternate([(hot, 600), (light, 200)])
    return host


def test_equally_busy_jobs_get_their_own_power_and_the_sensor_counts_once(erg, pair):
    pair.write(erg)
    rows = by_job(erg, "light.erg", "hot.erg")
    assert_separated(rows, pair)
    assert rows[None]["joules"] == pytest.approx(pair.jobs["hot.erg"].board.joules(), rel=1e-4)
    assert [rows[name]["command"] for name in pair.jobs] == ["train", "serve"]
    kernels = {(x["job"], x["name"]): x["joules"] for x in rows[None]["job_kernels"]}
    assert kernels == {(name, "kernel"): pytest.approx(rows[name]["joules"]) for name in pair.jobs}

    table = erg.csv("--by", "job", "hot.erg", "light.erg")
    assert list(table[0])[:6] == ["name", "calls", "seconds", "joules", "joules_low", "joules_high"]
    assert [row["name"] for row in table] == ["hot.erg", "light.erg", "[idle with context]"]
    text = erg.run("report", "--by", "job", "hot.erg", "light.erg").stdout
    assert text.startswith("2 jobs")
    assert "above idle" in text
    assert "serve" in text


def test_nothing_is_written_into_either_recording(erg, pair):
    pair.write(erg)
    before = sorted(erg.folder.rglob("*"))
    by_job(erg, "hot.erg", "light.erg")
    assert sorted(erg.folder.rglob("*")) == before


@pytest.mark.parametrize(("hot_s", "light_s"), [(3e-4, 4e-4), (4e-3, 7e-3), (3e-4, 9e-3)])
def test_time_sliced_jobs(erg, hot_s, light_s):
    host = Host()
    hot, light = host.job("hot.erg"), host.job("light.erg")
    host.time_slice(
        [(hot, 600, [hot_s] * int(1.5 / hot_s)), (light, 250, [light_s] * int(3 / light_s))]
    )
    host.write(erg)
    rows = by_job(erg, *host.jobs)
    assert_separated(rows, host)
    switching_s = 1.5 * SWITCH_S / SLICE_S
    seconds = [rows[name]["seconds"] - switching_s for name in host.jobs]
    assert seconds == pytest.approx([1.5, 3], rel=0.1)


def test_time_sliced_kernels_of_unsteady_durations(erg):
    host = Host()
    hot, light = host.job("hot.erg"), host.job("light.erg")
    dice = random.Random(2)
    hot_s = [dice.uniform(1e-4, 5e-4) for _ in range(5000)]
    light_s = [dice.uniform(1e-3, 7e-3) for _ in range(700)]
    host.time_slice([(hot, 600, hot_s), (light, 250, light_s)])
    host.write(erg)
    rows = by_job(erg, *host.jobs)
    for name, job in host.jobs.items():
        assert rows[name]["dynamic_joules"] == pytest.approx(job.dynamic_j, rel=0.05)
        assert covers(rows[name], job)


def test_jobs_that_always_run_together_get_intervals_that_cover_them(erg):
    host = Host()
    hot, light = host.job("hot.erg"), host.job("light.erg")
    host.time_slice([(hot, 600, [0.01] * 200), (light, 200, [0.01] * 200)])
    host.write(erg)
    rows = by_job(erg, *host.jobs)
    assert covers(rows["hot.erg"], hot)
    assert covers(rows["light.erg"], light)
    assert rows["hot.erg"]["basis"] == "split"


def test_a_process_that_nobody_traced_shows_and_widens_the_intervals(erg):
    host = Host()
    hot, light = host.job("hot.erg"), host.job("light.erg")
    host.alternate([(hot, 600), (light, 200), (None, 400)])
    host.strangers.append((0, 6))
    host.write(erg)
    rows = by_job(erg, *host.jobs)
    assert rows[SHARED_ROW]["joules"] > 1.5 * IDLE_W * rows[SHARED_ROW]["seconds"]
    assert "gpu_shared" in rows[None]["codes"]
    for name, job in host.jobs.items():
        assert covers(rows[name], job)
        assert rows[name]["joules_low"] < 0.6 * rows[name]["joules"]


def test_one_recording_alone_has_the_other_job_as_a_stranger(erg, pair):
    pair.write(erg)
    rows = by_job(erg, "hot.erg")
    assert covers(rows["hot.erg"], pair.jobs["hot.erg"])
    assert SHARED_ROW in rows
    assert rows["hot.erg"]["joules"] == pytest.approx(erg.report("hot.erg")["kernel"]["joules"])


def test_a_recording_that_is_named_twice_counts_once(erg, pair):
    pair.write(erg)
    shutil.copytree(erg.folder / "hot.erg", erg.folder / "copy.erg")
    rows = by_job(erg, "hot.erg", "light.erg", "hot.erg/", "copy.erg")
    assert_separated(rows, pair)
    assert "copy.erg" not in rows
    assert "job_repeated" in rows[None]["codes"]


def test_counters_that_each_recorder_unwrapped_differently_are_joined(erg):
    host = Host()
    first, second = host.job("first.erg", 0, 4), host.job("second.erg", 2, 6)
    host.alternate([(first, 600)], 0.5, 2.5)
    host.alternate([(first, 600), (second, 200)], 2.5, 3.9)
    host.alternate([(second, 200)], 3.9, 5.5)
    for job, wrapped_mj in ((first, 262_143_328), (second, 0)):
        job.package(watts=50).lose_readings(-1, 7)
        job.sensors[-1].samples = [
            ("energy_mj", START_NS + i * 10**8, wrapped_mj + i * 5000) for i in range(61)
        ]
    host.write(erg)
    rows = by_job(erg, *host.jobs)
    assert_separated(rows, host)
    assert rows["[host]"]["joules"] == pytest.approx(300)
    assert rows[None]["seconds"] == pytest.approx(6)
    assert rows[None]["codes"] <= {"order_undecided"}


def test_the_time_between_jobs_is_not_counted_and_ranges_count_from_the_first(erg):
    host = Host()
    first, second = host.job("first.erg", 0, 3), host.job("second.erg", 20, 23)
    for job, start_s, watts in ((first, 1, 600), (second, 21, 200)):
        host.draw(job, start_s, start_s + 1, watts)
        job.ran(start_s, start_s + 1)
    host.write(erg)
    rows = by_job(erg, *host.jobs)
    assert_separated(rows, host)
    assert (rows[None]["seconds"], rows[None]["joules"]) == pytest.approx((6, 1200))
    assert "job_apart" in rows[None]["codes"]

    assert "1 GPU on 1 host" in erg.run("report", "--by", "job", *host.jobs).stdout

    for words in (("--since", "21.5s"), ("--last", "1.5s")):
        rows = by_job(erg, "second.erg", "first.erg", *words)
        assert [rows[name]["seconds"] for name in host.jobs] == pytest.approx([0, 0.5])
        assert rows[None]["seconds"] == pytest.approx(1.5)
        assert rows[None]["complete"]
    rows = by_job(erg, *host.jobs, "--since", "1.5s", "--until", "21.25s")
    assert [rows[name]["seconds"] for name in host.jobs] == pytest.approx([0.5, 0.25])
    words = ("report", "--by", "job", *host.jobs, "--since", "5s", "--until", "9s")
    assert "no job ran in that time" in erg.run(*words, status=1).stderr


@pytest.mark.parametrize("place", [{"host": "other"}, {"wall_ahead_s": 86400}])
def test_another_host_or_another_boot_is_fitted_apart(erg, place):
    jobs = {}
    for name, watts, fields in (("here.erg", 600, {}), ("there.erg", 200, place)):
        recorder = Recorder(seconds=3, **fields)
        app = recorder.process(recorder.gpu(id=f"GPU-{recorder.facts[0]['host']}"))
        app.sleep(1)
        app.launch("kernel", 1, watts)
        jobs[write(erg, recorder, name=name)] = watts - IDLE_W
    rows = by_job(erg, *jobs)
    assert {name: rows[name]["dynamic_joules"] for name in jobs} == pytest.approx(jobs, rel=0.02)
    assert rows[None]["joules"] == pytest.approx(1200)
    assert "job_apart" in rows[None]["codes"]


def test_containers_with_their_own_host_names_share_a_gpu(erg):
    host = Host()
    hot, light = host.job("hot.erg", host="pod-a"), host.job("light.erg", host="pod-b")
    host.alternate([(hot, 600), (light, 200)])
    host.write(erg)
    assert_separated(by_job(erg, *host.jobs), host)


def test_clocks_that_disagree_are_refused(erg):
    host = Host()
    host.job("a.erg")
    host.job("b.erg", wall_ahead_s=2)
    host.write(erg)
    error = erg.run("report", "--by", "job", "a.erg", "b.erg", status=1).stderr
    assert "clocks are 2.00 s apart" in error


def test_notes_name_the_job_that_was_stopped_or_killed(erg):
    host = Host()
    hot, light = host.job("hot.erg"), host.job("light.erg", exit_status=None)
    host.alternate([(hot, 600), (light, 200)], 0.5, 3.5)
    hot.fact("switch", at_s=3.6, on=False)
    hot.fact("tracing", at_s=3.6, process=0, on=False)
    host.write(erg)
    notes = {x["code"]: x["text"] for x in by_job(erg, *host.jobs)[None]["notes"]}
    assert notes["recording_cut_off"].startswith("the recording light.erg is incomplete")
    assert "job_untraced" in notes
    assert "tracing_stopped" not in notes
    assert "tracing_stopped" in by_job(erg, "hot.erg")[None]["codes"]


def test_time_without_tracing_raises_only_that_jobs_upper_bound(erg):
    host = Host()
    hot, light = host.job("hot.erg"), host.job("light.erg")
    host.alternate([(hot, 600), (light, 200)], 0.5, 3.5)
    hot.fact("tracing", at_s=3.6, process=0, on=False)
    host.draw(hot, 4, 5.5, 600)
    host.write(erg)
    rows = by_job(erg, *host.jobs)
    assert rows["hot.erg"]["untraced_seconds"] == pytest.approx(2.4)
    assert rows["hot.erg"]["dynamic_joules"] < 0.6 * hot.dynamic_j
    assert covers(rows["hot.erg"], hot)
    assert "job_untraced" in rows[None]["codes"]
    assert rows["[untraced]"]["joules"] == pytest.approx(2.4 * IDLE_W + 750, rel=0.02)
    assert rows["light.erg"]["dynamic_joules_high"] < 1.3 * light.dynamic_j


def test_a_slice_of_a_partitioned_gpu_has_no_lower_bound(erg, pair):
    for job in pair.jobs.values():
        next(fact for fact in job.facts if fact["fact"] == "sensor")["partitioned"] = True
    pair.write(erg)
    rows = by_job(erg, *pair.jobs)
    assert rows["hot.erg"]["dynamic_joules_low"] == 0
    assert rows["hot.erg"]["basis"] == "split"
    assert "gpu_partitioned" in rows[None]["codes"]


def test_a_failure_names_its_job(erg):
    host = Host()
    host.job("good.erg")
    host.job("bad.erg", exit_status=3)
    host.write(erg)
    run = by_job(erg, *host.jobs)[None]
    (note,) = (x["text"] for x in run["notes"] if x["code"] == "program_failed")
    assert note.startswith("bad.erg: ")


def test_a_recording_that_the_user_may_not_read(erg, pair):
    pair.write(erg)
    with tempfile.TemporaryDirectory() as scratch:  # pytest's own folders are private
        folder = Path(scratch)
        folder.chmod(0o755)
        for name in pair.jobs:
            shutil.copytree(erg.folder / name, folder / name)
        next((folder / "light.erg").iterdir()).chmod(0)
        result = subprocess.run(
            [BUILD / "bin/ergtrace", "report", "--by", "job", *pair.jobs],
            cwd=folder,
            capture_output=True,
            text=True,
            user=None if os.geteuid() else 65534,
        )
    assert (result.returncode, result.stdout) == (1, "")
    assert "you may not read light.erg" in result.stderr


@pytest.mark.parametrize("names", [("early.erg", "late.erg"), ("late.erg", "early.erg")])
def test_times_of_a_later_job_count_from_the_first(erg, names):
    early, late = Recorder(host="a", seconds=2), Recorder(host="b", wall_ahead_s=20)
    early.gpu(0)
    app = late.process(late.gpu(1))
    app.sleep(1)
    app.request_begin("only")
    for number in range(20):
        with app.region("step"):
            app.serve("only", 1, number, prefill=not number)
            app.launch("model", 0.1, 300)
    app.request_end("only", 1, 20)
    app.sleep(4)
    app.gpu.lose_readings(4, 5)
    write(erg, early, name="early.erg")
    write(erg, late, name="late.erg")
    alone, both = erg.report("late.erg").data["serving"], by_job(erg, *names)[None]
    for key in ("joules", "joules_per_output_token", "idle_share"):
        assert both["serving"][key] == pytest.approx(alone[key], abs=0.01)
    assert both["serving"]["since_s"] == pytest.approx(alone["since_s"] + 20)
    assert any("from 24.00 to 25.00 s" in note["text"] for note in both["notes"])


def test_recorders_of_the_fake_gpu_while_one_still_runs(fake):
    with fake.start_recording(
        "device 0 launch hot@400 100 1000 sync say up wait", "-o", "a.erg"
    ) as first:
        first.stdout.readline()
        fake.record("device 0 launch light@150 50 1000 sync sleep 1100", "-o", "b.erg")
        wait_for(lambda: by_job(fake, "a.erg", "b.erg")["b.erg"]["calls"] == 50)
        rows = by_job(fake, "a.erg", "b.erg")
        assert rows[None]["running"]
        assert rows["a.erg"]["calls"] == 100
        first.communicate("\n")
    assert SHARED_ROW in fake.report("b.erg")
    rows = by_job(fake, "a.erg", "b.erg")
    assert (rows["a.erg"]["calls"], rows["b.erg"]["calls"]) == (100, 50)
    assert SHARED_ROW not in rows
    assert not rows[None]["running"]


# From benchmarks/shared_gpu.py on an H200: each job's joules above idle when alone, by the energy
# counter.
ALONE_J = {
    "together": {"hot": 1594, "faint": 322},
    "torch": {"train": 1966, "decode": 251},
    "stranger": {"hot": 797, "faint": 165},
}


def real_jobs(case):
    return {name: str(ROOT / f"tests/data/jobs/{case}/{name}.erg") for name in ALONE_J[case]}


@pytest.mark.parametrize(
    ("case", "tolerance"), [("together", 0.07), ("torch", 0.07), ("stranger", None)]
)
def test_jobs_on_a_real_gpu(erg, case, tolerance):
    """In `torch`, 400,000 brief kernels run before the other job's long ones. In `stranger`, a
    third job that is not traced leaves no gap in which idle power is known."""
    paths = real_jobs(case)
    rows = by_job(erg, *paths.values())
    assert (SHARED_ROW in rows) == (case == "stranger")
    for name, joules in ALONE_J[case].items():
        row = rows[paths[name]]
        assert row["dynamic_joules_low"] <= joules <= row["dynamic_joules_high"]
        assert not tolerance or row["dynamic_joules"] == pytest.approx(joules, rel=tolerance)


@pytest.mark.parametrize("case", ALONE_J)
def test_a_real_job_without_its_neighbours_recording_keeps_the_truth_in_its_interval(erg, case):
    """In `together`, the fit gives `faint` nearly all the energy of `hot`."""
    for name, path in real_jobs(case).items():
        joules = ALONE_J[case][name]
        row = by_job(erg, path)[path]
        assert row["dynamic_joules_low"] <= joules <= row["dynamic_joules_high"], name
        joules += row["idle_joules"]
        assert row["joules_low"] <= joules <= row["joules_high"], name


@pytest.mark.parametrize(("since", "until"), [("3s", "4s"), ("3s", "5s"), ("4s", "5s")])
def test_energy_given_to_an_unrecorded_neighbour_may_be_the_jobs_own(erg, since, until):
    """In these ranges, the fit gives up to a quarter of the job's energy to its neighbours."""
    path = real_jobs("stranger")["hot"]
    each_j = ALONE_J["stranger"]["hot"] / by_job(erg, path)[path]["calls"]
    row = by_job(erg, path, "--since", since, "--until", until)[path]
    assert row["dynamic_joules_low"] <= each_j * row["calls"] <= row["dynamic_joules_high"]


@pytest.mark.parametrize("has_neighbour", [False, True])
def test_an_unrecorded_neighbour_leaves_the_order_of_kernels_undecided(erg, has_neighbour):
    host = Host()
    job = host.job("job.erg")
    for start_s, name, watts in ((0.5, "first", 500), (3, "second", 400)):
        job.ran(start_s, start_s + 2, name)
        host.draw(job, start_s, start_s + 2, watts)
    if has_neighbour:
        host.alternate([(None, 400)], 2.5, 3)
        host.strangers.append((0, 6))
    host.write(erg)
    assert ("order of the top kernels is undecided" in erg.report("job.erg").notes) == has_neighbour
