"""Intervals carry what the model assumes: equal power in all regions, idle power, and one clock."""

import random
from collections import Counter

import pytest
from generated import Recorder, write
from report_notes import codes


def holds(row, joules):
    return row["joules_low"] <= joules <= row["joules_high"]


def dense_and_sparse(turns, **options):
    """One kernel that draws 520 W on dense data and 370 W on sparse. A turn is a pair of lengths,
    in launches of 0.5 ms. Returns the recorder, and each region's true joules."""
    node = Recorder(**options)
    app = node.process(node.gpu(watts=120))
    joules = {"dense": 0, "sparse": 0}
    app.sleep(0.5)
    for lengths in turns:
        for name, watts, count in zip(joules, (520, 370), lengths, strict=True):
            with app.region(name), app.region("layer"):
                app.launch("gemm", 0.0005, watts, count, callpath=("main", name))
            joules[name] += 0.0005 * watts * count
    app.sleep(0.5)
    return node, joules


def random_turns():
    choose = random.Random(1).randint
    return [(choose(4, 40), choose(4, 40)) for _ in range(150)]


class TestRegionsThatShareAKernel:
    def test_are_fitted_apart_where_the_readings_allow(self, erg):
        node, joules = dense_and_sparse(random_turns())
        write(erg, node)
        regions, callpaths = erg.report("--by", "region"), erg.report("--by", "callpath")
        for name, true_j in joules.items():
            for row in regions[name], regions[f"{name}/layer"], callpaths[f"main/{name}"]:
                assert row["joules"] == pytest.approx(true_j, rel=0.01)
                assert holds(row, true_j)
                assert row["joules_high"] - row["joules_low"] < 0.08 * true_j
        assert regions.adds_up()
        assert erg.report()["gemm"]["joules"] == pytest.approx(sum(joules.values()), rel=0.005)

    def test_instances_get_their_regions_power(self, erg):
        node, joules = dense_and_sparse(random_turns())
        write(erg, node)
        instances = erg.report("--each", "sparse").rows
        assert sum(row["joules"] for row in instances) == pytest.approx(joules["sparse"], rel=0.01)

    def test_get_wide_intervals_where_they_do_not(self, erg):
        node, joules = dense_and_sparse([(4, 4)] * 800)
        write(erg, node)
        regions = erg.report("--by", "region")
        for name, true_j in joules.items():
            assert regions[name]["basis"] == "split"
            assert regions[name]["joules_low"] < true_j < regions[name]["joules_high"]
        assert erg.report()["gemm"]["basis"] == "measured"

    def test_errors_of_hosts_do_not_cancel(self, erg):
        one, joules = dense_and_sparse([(4, 4)] * 400, host="a", rank=0)
        two, _ = dense_and_sparse([(4, 4)] * 400, host="b", rank=1)
        write(erg, one, two)
        assert holds(erg.report("--by", "region")["dense"], 2 * joules["dense"])

    def test_sizes_that_cannot_be_told_apart(self, erg):
        node = Recorder()
        app = node.process(node.gpu(watts=120))
        app.sleep(0.5)
        for _ in range(1500):
            with app.region("large"):
                app.launch("gemm", 0.001, 520, blocks=2048)
            with app.region("small"):
                app.launch("gemm", 0.001, 400, blocks=200)
        app.sleep(0.5)
        write(erg, node)
        regions = erg.report("--by", "region")
        assert holds(regions["large"], 780)
        assert holds(regions["small"], 600)


def test_a_region_inside_a_gap_may_draw_more_than_was_ever_read(erg):
    node = Recorder()
    gpu = node.gpu(watts=100)
    app = node.process(gpu)
    app.sleep(0.5)
    for i in range(12):
        with app.region("hot" if i == 5 else "usual"):
            app.launch("k", 0.6, 650 if i == 5 else 300)
    app.sleep(0.5)
    gpu.lose_readings(3.48, 4.14)
    write(erg, node)
    assert holds(erg.report("--by", "region")["hot"], 390)


def test_untraced_work_between_launches_gets_one_note(erg):
    node = Recorder()
    gpu = node.gpu(watts=100)
    app = node.process(gpu)
    app.sleep(0.5)
    app.launch("k", 0.6)
    gpu.load(1.5, 4, 600)
    app.sleep(3.5)
    node.fact("untraced", pid=7, name="train", cause="nested")
    write(erg, node)
    assert codes(erg.report()) & {"gpu_busy_untraced", "idle_power_high"} == {"gpu_busy_untraced"}


class TestIdlePower:
    @staticmethod
    def back_to_back(erg, rest_s):
        node = Recorder()
        app = node.process(node.gpu(watts=120))
        for _ in range(20000):
            app.launch("k", 0.0001, 520)
            app.sleep(0.000025)
        app.sleep(rest_s)
        write(erg, node)
        return erg.report()

    def test_is_assumed_without_a_rest(self, erg):
        report = self.back_to_back(erg, 0)
        assert holds(report["k"], 1040)
        assert report["[idle with context]"]["watts"] < 200
        assert codes(report) == {"idle_power_assumed"}

    def test_is_taken_from_a_rest_long_after(self, erg):
        node = Recorder()
        gpu = node.gpu(watts=120)
        gpu.period_ns //= 10  # several windows in a short run
        app = node.process(gpu)
        for _ in range(32000):
            app.launch("k", 0.0002, 520)
            app.sleep(0.00005)
        app.sleep(0.5)
        write(erg, node)
        report = erg.report()
        assert report["k"]["joules"] == pytest.approx(3328, rel=0.005)
        assert codes(report) == set()

    def test_is_measured_with_one(self, erg):
        report = self.back_to_back(erg, 0.5)
        assert report["k"]["joules"] == pytest.approx(1040, rel=0.005)
        assert codes(report) == set()


@pytest.mark.parametrize("longest_s", [0.001, 0.04, 0.6])
@pytest.mark.parametrize(("imported", "throttled"), [(False, False), (True, False), (False, True)])
def test_a_fit_that_misses_the_readings_says_so(erg, longest_s, imported, throttled):
    """The power comes 0.3 s after the launches that drew it."""
    node = Recorder(imported=imported)
    gpu = node.gpu(watts=120)
    if throttled:
        gpu.conditions |= {"sm_mhz": 1800, "throttle_bits": 4}
    app = node.process(gpu)
    chance, watts, joules = random.Random(2), {"hot": 600, "cool": 250}, {"hot": 0, "cool": 0}
    app.sleep(0.5)
    while app.now_ns < 6e9:
        name, seconds = chance.choice(list(watts)), chance.uniform(0.4, 1) * longest_s
        gpu.load(app.now_ns / 1e9 + 0.3, app.now_ns / 1e9 + 0.3 + seconds, watts[name])
        app.launch(name, seconds)
        joules[name] += seconds * watts[name]
    app.sleep(1)
    write(erg, node)
    report = erg.report()
    assert "fit_poor" in codes(report)
    assert ("--offset" in report.notes, "--dither" in report.notes) == (imported, False)
    assert ("throttling may have moved the clock" in report.notes) == throttled
    for name, true_j in joules.items():
        assert holds(report[name], true_j)
        assert report[name]["basis"] != "measured"


@pytest.mark.parametrize("channel", ["instant_mw", "energy_mj"])
def test_a_loop_that_a_slow_sensor_smooths_is_not_taken_for_idle_power(erg, channel):
    """The sensor has a time constant of five readings, and a delay of two more."""
    node = Recorder()
    gpu = node.gpu(watts=100, channel=channel)
    app = node.process(gpu)
    app.sleep(0.5)
    for _ in range(150):
        app.launch("step", 0.0106, 300)
        app.sleep(0.05)
    app.sleep(0.5)
    chance, level_w, readings_w = random.Random(2), 100, []
    for watts in [100, 100, *gpu.mean_watts()[:-2]]:
        level_w += (watts - level_w) * 0.18
        readings_w.append(level_w * chance.gauss(1, 0.03))
    gpu.mean_watts = lambda: readings_w
    write(erg, node)
    assert holds(erg.report()["step"], 150 * 0.0106 * 300)


def test_an_interval_allows_for_a_delay_of_half_a_loop(erg):
    """With that delay, two kernels that alternate fit almost as well with their powers swapped."""
    node = Recorder()
    app = node.process(node.gpu(watts=100))
    app.sleep(0.2)
    for _ in range(100):
        app.launch("hot", 0.02, 500)
        app.launch("cold", 0.019)
    app.sleep(0.2)
    write(erg, node)
    assert holds(erg.report()["hot"], 1000)


@pytest.mark.parametrize("channel", ["buffered_mw", "energy_mj"])
def test_a_loop_near_the_rate_of_the_models_grid_is_not_taken_for_evidence(erg, channel):
    """The grid has a tick every 833 us, and a turn takes 650 to 995 us. If the model aliases that,
    it calls `gemm` fitted, and gives it half of its energy."""
    node = Recorder()
    gpu = node.gpu(watts=100, channel=channel)
    app = node.process(gpu)
    chance, joules = random.Random(1), Counter()
    app.sleep(0.3)
    for _ in range(500):
        attention_s = 150e-6 * chance.choice([1, 1.5, 2.2, 3.3])
        turn = [("attention", attention_s, 300), ("gemm", 400e-6, 500), ("norm", 100e-6, 200)]
        for name, seconds, watts in turn * chance.randint(20, 80):
            app.launch(name, seconds, watts)
            joules[name] += seconds * watts
        app.sleep(chance.uniform(0, 0.01))
    app.sleep(0.3)
    readings_w = [chance.gauss(watts, 1) for watts in gpu.mean_watts()]
    gpu.mean_watts = lambda: readings_w
    write(erg, node)
    report = erg.report()
    for name, true_j in joules.items():
        assert holds(report[name], true_j), name
