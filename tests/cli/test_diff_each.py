"""diff --each, on steps whose energy is known. benchmarks/diff_gate.py tries it on a real GPU."""

import csv
import io
import json

import pytest
from generated import Recorder, write

STEP_J = 0.04 * 500 + 0.06 * 300


def step(app, scale=1, pause=0, tokens=None, wait=True, name="step"):
    with app.region(name):
        with app.region("forward"), app.region("layer"):
            app.launch("matmul", 0.04 * scale, 500, wait=wait)
        app.sleep(pause)
        with app.region("backward"):
            app.launch("gradient", 0.06, 300, wait=wait)
        if tokens:
            app.work(tokens, "tokens")


def train(erg, name, steps, start_s=0.3, between=0, hosts=1, **options):
    """`steps` is their number, or the keywords of each. The GPU idles at 100 W."""
    nodes = [Recorder(f"node{i}") for i in range(hosts)]
    for node in nodes:
        app = node.process(node.gpu())
        app.sleep(start_s)
        for own in [{}] * steps if isinstance(steps, int) else steps:
            step(app, **options | own)
            app.sleep(between)
        app.now_ns = max(app.now_ns, app.busy_until_ns[0])
        app.sleep(0.3)
    return write(erg, *nodes, name=name)


class Diff:
    def __init__(self, erg, *words):
        self.data = json.loads(erg.run("diff", "--format=json", *words).stdout)
        self.rows = {row["name"]: row for row in self.data["rows"]}
        self.total = self.rows["[total]"]
        self.notes = {note["code"] for note in self.data["notes"]}

    def counts(self, run):
        classes = self.data["each"]["runs"][run].items()
        return {k: v["instances"] for k, v in classes if isinstance(v, dict) and v["instances"]}

    def changed(self, kind, column="rest_joules_verdict"):
        rows = [row for row in self.rows.values() if row["kind"] == kind]
        return [row["name"] for row in rows if row[column] not in ("same", "")]


def gate(erg, *words, status):
    return erg.run("diff", *words, "--each=step", "--fail-above=2%", status=status).stderr


def test_start_up_warm_up_and_evaluation_are_left_out_and_named(erg):
    train(erg, "a", 20)
    steps = [{"pause": 2}, {"scale": 1.6}, {"scale": 1.2}, *[{}] * 12, {"scale": 9}, *[{}] * 14]
    train(erg, "b", steps, start_s=2)
    diff = Diff(erg, "a", "b", "--each=step")
    assert (diff.total["joules_before"], diff.total["joules"]) == pytest.approx(
        (STEP_J, STEP_J), rel=0.005
    )
    assert diff.total["seconds"] == pytest.approx(0.1)
    assert (diff.counts(0), diff.counts(1)) == (
        {"steady": 20},
        {"steady": 26, "warm_up": 3, "long": 1},
    )
    assert not diff.changed("kernel") + diff.changed("region")
    assert diff.notes == {"outliers_matter"}
    gate(erg, "a", "b", status=0)
    table = erg.run("diff", "a", "b", "--each=step").stdout
    assert table.startswith("each step")
    assert "left out: warm-up" in table
    assert "1 (198 J)" in table
    assert Diff(erg, "a", "b", "--each=step", "--skip=1").counts(1) == {
        "steady": 28,
        "warm_up": 1,
        "long": 1,
    }

    plain = Diff(erg, "a", "b")
    assert plain.total["joules_verdict"] == "higher"
    assert "work_unequal" in plain.notes
    assert plain.rows["[each step]"]["joules"] == diff.total["joules"]
    failed = erg.run("diff", "a", "b", "--fail-above=2%", status=1)
    assert "\neach step" in failed.stdout
    assert "decide otherwise" in failed.stderr


@pytest.mark.parametrize(("wait", "hosts"), [(True, 2), (False, 1)], ids=["job", "host runs ahead"])
def test_three_percent_fail_the_gate_and_fill_one_row(erg, wait, hosts):
    train(erg, "a", 20, start_s=2, wait=wait, hosts=hosts)
    train(erg, "b", 20, scale=1 + 0.03 * STEP_J / 20, wait=wait, hosts=hosts)
    assert "rose by 3.0% in the steady state" in gate(erg, "a", "b", status=1)
    diff = Diff(erg, "a", "b", "--each=step", "--drift=0.5%")
    assert diff.total["calls"] == 20 * hosts
    assert diff.changed("kernel") == ["matmul"]
    assert diff.changed("region") == ["step/forward/layer"]
    assert "step/forward" in diff.changed("region", "joules_verdict")
    assert diff.rows["matmul"]["calls"] == 1
    kernels = [row["joules"] for row in diff.rows.values() if row["kind"] == "kernel"]
    assert sum(kernels) == pytest.approx(diff.total["joules"])


def test_whole_runs_show_a_change_once_too(erg):
    train(erg, "a", 10)
    train(erg, "b", 10, scale=2, pause=0.1)
    regions = erg.run("diff", "a", "b").stdout.split("\nregion ")[1].split("\n\n")[0]
    assert [line.split("  ")[0] for line in regions.splitlines()[1:]] == [
        "step/forward/layer",
        "step (rest)",
        "step/backward",
    ]
    table = csv.DictReader(io.StringIO(erg.run("diff", "a", "b", "--format=csv").stdout))
    row = next(row for row in table if row["name"] == "step")
    assert float(row["rest_joules"]) == pytest.approx(10 * (18 + 10), rel=0.02)


def test_waiting_counts_inside_a_step_and_gets_a_note_outside(erg):
    train(erg, "a", 20)
    train(erg, "inside", 20, pause=0.012)
    train(erg, "outside", 20, between=0.012)
    gate(erg, "a", "inside", status=1)
    assert Diff(erg, "a", "inside", "--each=step").changed("kernel") == ["[waiting]"]
    assert Diff(erg, "a", "outside", "--each=step").notes == {"pause_grew"}


def scattered(erg, name, power=1, layers=33, stretch=1, pause=0, reduces=(1, 0.02), **options):
    """Steps whose power swings by 12%, as a board's samples of a looping step do. Each has hot
    layers, a copy beside the last one, and a cool all-reduce."""
    nodes = [Recorder(f"node{i}") for i in range(options.get("hosts", 1))]
    for node in nodes:
        app = node.process(node.gpu())
        app.sleep(0.3)
        for i in range(20):
            watts = 600 * power * (0.94 + i // 2 % 2 * 0.12)
            with app.region("step"):
                for layer in range(layers):
                    waits = layer < layers - 1 or options.get("serial", False)
                    blocks = options.get("blocks", 128)
                    app.launch("layer", 0.005 * stretch, watts, wait=waits, blocks=blocks)
                app.launch("copy", 0.004, 130, stream=1)
                app.now_ns = max(app.now_ns, *app.busy_until_ns.values())
                app.launch("all_reduce", reduces[1] * stretch, 130, count=reduces[0])
                app.sleep(pause)
                app.work(options.get("tokens", 128), "tokens")
        app.sleep(0.3)
    write(erg, *nodes, name=name)


@pytest.mark.parametrize("change", [{"layers": 34}, {"pause": 0.03}])
def test_the_trace_shows_a_rise_that_the_readings_hide(erg, change):
    scattered(erg, "a", reduces=(0, 0))
    scattered(erg, "b", reduces=(0, 0), power=0.98, **change)
    assert "by the counts of launches" in gate(erg, "a", "b", "--skip=0", status=1)
    diff = Diff(erg, "a", "b", "--each=step", "--skip=0")
    assert diff.total["joules_verdict"] == "same"
    assert diff.total["joules_percent"] == pytest.approx(1, abs=0.3)
    assert diff.data["each"]["joules_percent_by_counts"] == pytest.approx(3, abs=0.15)
    assert "higher, by a model" in erg.run("diff", "a", "b", "--each=step", "--skip=0").stdout


@pytest.mark.parametrize(
    "change",
    [
        {"layers": 34, "power": 0.96},
        {"pause": 0.1, "power": 0.905},
        {"stretch": 1.035, "power": 0.97},
        {"reduces": (1, 0.028)},
        {"reduces": (2, 0.014)},
        {"reduces": (2, 0.02), "power": 0.985},
        {"serial": True},
        {"tokens": 124, "power": 0.975},
        {"layers": 34, "blocks": 124, "power": 0.975},
        {"layers": 34, "hosts": 2, "power": 0.98},
    ],
    ids=[
        "readings fell",
        "readings refute it",
        "lower clock",
        "longer cool kernel",
        "briefer but more launches",
        "more cool launches",
        "lost overlap",
        "smaller batch",
        "smaller grids",
        "several GPUs",
    ],
)
def test_counts_decide_nothing_where_the_power_may_have_changed(erg, change):
    same = {"reduces": (0, 0)} if "layers" in change else {}
    scattered(erg, "a", **same)
    scattered(erg, "b", **same | change)
    gate(erg, "a", "b", "--skip=0", status=0)
    diff = Diff(erg, "a", "b", "--each=step", "--skip=0")
    assert diff.total["joules_verdict"] == "same"
    assert diff.data["each"]["joules_percent_by_counts"] is None


def test_a_gate_that_could_not_have_seen_the_rise_says_so(erg):
    train(erg, "even", 20)
    train(erg, "uneven", [{"scale": 1 + i // 2 % 2 / 4} for i in range(20)])
    train(erg, "cheap", 20, scale=0.5)
    assert "too much to show a rise of under" in gate(erg, "uneven", "uneven", status=0)
    assert "scatter" not in gate(erg, "even", "even", status=0)
    assert not gate(erg, "uneven", "cheap", status=0)


def test_a_change_in_a_step_that_the_host_paces_needs_more_runs(erg):
    for name, pause in (("slow", 0.4), ("slow2", 0.401), ("fast", 0.2), ("fast2", 0.201)):
        train(erg, name, 10, pause=pause)
    assert "host_paced" in Diff(erg, "slow", "fast", "--each=step").notes
    assert not Diff(erg, "slow", "slow2", "--each=step").notes
    assert not Diff(erg, "slow", train(erg, "cured", 10, pause=0.01), "--each=step").notes
    assert not Diff(erg, "slow", "slow2", "--vs", "fast", "fast2", "--each=step").notes


def test_the_hosts_pace_also_moves_the_cpus_energy(erg):
    for name, pause in (("slow", 0.1), ("fast", 0.05)):
        node = Recorder()
        node.package(0, watts=250)
        app = node.process(node.gpu())
        for _ in range(20):
            step(app, pause=pause)
        write(erg, node, name=name)
    assert "host_paced" in Diff(erg, "fast", "slow", "--each=step").notes


def test_a_frequent_long_step_is_steady_and_correlation_widens_the_margin(erg):
    train(erg, "every_fourth", [{"scale": 5}, {}, {}, {}] * 10)
    assert Diff(erg, "every_fourth", "every_fourth", "--each=step").counts(0).keys() <= {
        "steady",
        "warm_up",
    }
    margins = []
    for length in (1, 10):
        name = train(erg, f"runs{length}", [{"scale": 1 + i // length % 2 / 5} for i in range(40)])
        margins.append(Diff(erg, name, name, "--each=step", "--skip=0").total["joules_margin"])
    assert margins[1] > 1.5 * margins[0]


def test_what_recurs_is_compared_however_rare_it_is(erg):
    def every(period, scale, count):
        return [{"scale": scale} if i % period == period - 1 else {} for i in range(count)]

    train(erg, "a", 80)
    gate(erg, "a", train(erg, "eighth", every(8, 5, 80)), status=1)
    gate(erg, train(erg, "23", every(6, 4, 23)), train(erg, "24", every(6, 4, 24)), status=0)
    below, above = (train(erg, f"{scale}", every(10, scale, 80)) for scale in (1.8, 2.2))
    assert Diff(erg, below, above, "--each=step").total["joules_percent"] > 0


def test_a_longer_warm_up_and_occasional_stalls_get_notes(erg):
    train(erg, "a", 40)
    train(erg, "warm", [{"scale": 1.5}] * 18 + [{}] * 22)
    assert Diff(erg, "a", "warm", "--each=step").notes == {"warm_up_grew"}
    node = Recorder()
    app = node.process(node.gpu())
    for i in range(40):
        app.sleep(0.5 if i % 4 == 0 else 0)
        step(app)
    app.sleep(0.3)
    assert "pause_grew" in Diff(erg, "a", write(erg, node, name="stalls"), "--each=step").notes


def test_declared_work_divides_and_a_draining_load_is_left_out(erg):
    train(erg, "a", [{"tokens": 100}] * 12 + [{"tokens": 1}] * 12)
    train(erg, "b", 10, tokens=200)
    train(erg, "none", 10)
    diff = Diff(erg, "a", "b", "--each=step")
    assert diff.total["joules_before"] == pytest.approx(STEP_J / 100, rel=0.005)
    assert diff.total["joules_percent"] == pytest.approx(-50, abs=0.5)
    assert diff.counts(0) == {"steady": 12, "light_load": 12}
    train(erg, "prompt", [{"tokens": 500}] + [{"tokens": 1}] * 12)
    assert "light_load" not in Diff(erg, "prompt", "b", "--each=step").counts(0)
    table = erg.run("diff", "a", "b", "--each=step", "--price=0.3").stdout
    assert "energy / tokens" in table
    assert "per million tokens" in table
    mixed = Diff(erg, "b", "none", "--each=step")
    assert mixed.data["each"]["unit"] is None
    assert "work_units_differ" in mixed.notes


def test_a_handler_takes_no_idle_energy_and_cannot_be_gated(erg):
    node = Recorder()
    gpu = node.gpu()
    engine, handler = node.process(gpu), node.process(gpu)
    for _ in range(10):
        step(engine, pause=0.05)
        with handler.region("request"):
            handler.sleep(0.15)
    write(erg, node, name="a")
    total = Diff(erg, "a", "a", "--each=step").total
    assert total["joules"] == pytest.approx(STEP_J + 5, rel=0.01)
    failed = erg.run("diff", "a", "a", "--each=request", "--fail-above=5", status=1)
    assert "cannot judge 'request'" in failed.stderr


def test_ranges_few_instances_and_drift_get_notes(erg):
    train(erg, "a", 20)
    train(erg, "slow", 20, scale=2)
    train(erg, "few", 2)
    train(erg, "falling", [{"scale": 3 - i / 10} for i in range(20)])
    cut = Diff(erg, "a", "slow", "--since=0.55s", "--until=1.95s")
    assert "work_unequal" in cut.notes
    assert cut.counts(0) == {"steady": 13, "incomplete": 1}
    assert cut.rows["[each step]"]["joules_percent"] == pytest.approx(100 * 20 / STEP_J, abs=1)
    few = Diff(erg, "few", "few", "--each=step")
    assert few.notes == {"instances_few"}
    assert few.total["joules_margin"] > 0.04 * STEP_J
    assert "instances_drift" in Diff(erg, "a", "falling", "--each=step").notes


def test_without_a_sensor_time_is_compared_and_the_gate_fails(erg):
    node = Recorder()
    app = node.process()
    for _ in range(6):
        with app.region("step"):
            app.launch("k", 0.1)
    write(erg, node, name="a")
    total = Diff(erg, "a", "a", "--each=step").total
    assert (total["joules"], total["seconds"]) == (None, pytest.approx(0.1))
    assert "needs the energy" in gate(erg, "a", "a", status=1)


def test_wrong_use(erg):
    train(erg, "a", 6)
    for words, status, message in [
        (["--each=Step"], 1, "try 'step'"),
        (["--each=step", "--skip=6"], 1, "skip fewer"),
        (["--each=step", "--until=0.2s"], 1, "time range"),
        (["--skip=1"], 2, "needs --each"),
    ]:
        assert message in erg.run("diff", "a", "a", *words, status=status).stderr


def test_unequal_work_in_a_nested_region_and_without_regions(erg):
    for name, tokens, seconds in [("a", 100, 0.1), ("b", 200, 0.05)]:
        node, bare = Recorder(), Recorder()
        app = node.process(node.gpu())
        for _ in range(6):
            with app.region("epoch"):
                step(app, tokens=tokens)
        bare.process(bare.gpu()).launch("k", seconds, 300, count=20)
        write(erg, node, name=name)
        write(erg, bare, name=f"bare_{name}")
    assert Diff(erg, "a", "b", "--each=epoch").notes == {"instances_unequal"}
    assert Diff(erg, "bare_a", "bare_b", "--until=0.8s").notes == {"work_unequal"}
    assert not Diff(erg, "bare_a", "bare_b").notes
