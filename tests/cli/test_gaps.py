"""Gaps in a sensor's readings: what they spoil, how they are named, and when they are a loss."""

import pytest
from generated import NS_PER_S, START_NS, WALL_START_S, Recorder, to_ns, write

HOT_W, COLD_W = 500, 200


def notes(report):
    return {note["code"]: note["text"] for note in report.data["notes"]}


def holds(row, joules):
    return row["joules_low"] <= joules <= row["joules_high"]


def work(app, seconds, hot="hot", cold="cold"):
    """Each half second, the first kernel spends 100 J and the second 60 J."""
    for _ in range(round(2 * seconds)):
        app.launch(hot, 0.2, HOT_W)
        app.launch(cold, 0.3, COLD_W)


def lose(gpu, *spans):
    """Leaves out the readings between each pair of times."""
    steps = (range(to_ns(start) + gpu.period_ns, to_ns(end), gpu.period_ns) for start, end in spans)
    gpu.lost_ns = {t_ns for step in steps for t_ns in step}


def add_channel(gpu, channel, period_s, silent=(0, 0), gain=1):
    """A slower channel of the same GPU, which is silent between two times."""
    counter_mj = 0
    for i, watts in enumerate(gpu.mean_watts()):
        t_ns = i * gpu.period_ns
        counter_mj += watts * gpu.period_ns / 1e6
        if t_ns % to_ns(period_s) == 0 and not to_ns(silent[0]) < t_ns < to_ns(silent[1]):
            value = counter_mj if channel == "energy_mj" else watts * 1000
            gpu.samples.append((channel, START_NS + t_ns, round(gain * value)))


def machine():
    node = Recorder()
    gpu = node.gpu(0, watts=100)
    app = node.process(gpu)
    app.sleep(0.5)
    return node, gpu, app


def steady_run():
    """Ten seconds, of which hot spends 1800 J and cold 1080 J."""
    node, gpu, app = machine()
    work(app, 9)
    app.sleep(0.5)
    return node, gpu


def suspended_run():
    """As the driver's buffer does, the readings miss the last work before the pause."""
    node, gpu, app = machine()
    work(app, 2.5)
    app.sleep(15)
    work(app, 4)
    app.sleep(1)
    lose(gpu, (2.6, 15.6))
    return node, gpu


class TestSuspension:
    def test_the_counter_bridges_it_and_the_fast_readings_stay(self, erg):
        node, gpu = suspended_run()
        add_channel(gpu, "energy_mj", 1, silent=(2, 18))
        write(erg, node)
        report, sensor = erg.report(), erg.report("--by", "sensor")["gpu0"]
        assert (sensor["source"], sensor["interpolated_joules"]) == ("buffered_mw", 0)
        assert report.data["joules"] == pytest.approx(gpu.joules(), rel=0.002)
        assert [report[name]["joules"] for name in ("hot", "cold")] == pytest.approx(
            [1300, 780], rel=0.02
        )
        assert "from 2.60 to 15.60 s" in notes(report)["readings_bridged"]
        assert (report.data["complete"], report.adds_up()) == (True, True)

    @pytest.mark.parametrize("counter_gain", [None, 1.5], ids=["no counter", "a module's counter"])
    def test_what_nothing_measured_is_told_and_stays_out_of_the_kernels(self, erg, counter_gain):
        node, gpu = suspended_run()
        if counter_gain:
            add_channel(gpu, "energy_mj", 1, silent=(2, 18), gain=counter_gain)
        write(erg, node)
        report, sensors = erg.report(), erg.report("--by", "sensor")
        assert [report[name]["joules"] for name in ("hot", "cold")] == pytest.approx(
            [1300, 780], rel=0.02
        )
        assert sensors["[total]"]["interpolated_joules"] == pytest.approx(13 * (HOT_W + 100) / 2)
        assert "the 3.90 kJ given for that time is interpolated" in notes(report)["readings_gap"]
        assert "idle_power_high" not in notes(report)

    def test_a_machine_that_slept_is_named_in_the_ranges_that_hold_it(self, erg):
        node, _ = steady_run()
        node.fact("clock", at_s=4, wall_ns=(WALL_START_S + 4 + 50) * NS_PER_S)
        write(erg, node)
        assert "suspended for 50.0 s at about 4.00 s" in notes(erg.report())["machine_suspended"]
        assert "machine_suspended" not in notes(erg.report("--since", "5"))


@pytest.mark.parametrize(("channel", "period_s"), [("energy_mj", 1), ("instant_mw", 0.1)])
@pytest.mark.parametrize(
    "spans",
    [[(3.3, 6.9)], [(-1, 3.1)], [(6.2, 11)], [(1.1, 2.3), (4.1, 4.9), (5.2, 6.4), (7.7, 8.9)]],
    ids=["middle", "start", "end", "several"],
)
def test_another_channel_fills_the_gaps(erg, channel, period_s, spans):
    node, gpu = steady_run()
    lose(gpu, *spans)
    add_channel(gpu, channel, period_s)
    write(erg, node)
    report, sensor = erg.report(), erg.report("--by", "sensor")["gpu0"]
    assert (sensor["source"], sensor["seconds"]) == ("buffered_mw", pytest.approx(10, abs=1e-4))
    assert report.data["joules"] == pytest.approx(gpu.joules(), rel=0.02)
    for name, joules in (("hot", 1800), ("cold", 1080)):
        assert report[name]["joules"] == pytest.approx(joules, rel=0.02)
        assert holds(report[name], joules)
    assert (report.data["complete"], report.adds_up()) == (True, True)
    assert set(notes(report)) == {"readings_bridged"}


def test_ranges_that_cut_a_bridged_gap_add_up(erg):
    node, gpu = steady_run()
    lose(gpu, (3.3, 6.9))
    add_channel(gpu, "energy_mj", 1)
    write(erg, node)
    parts = [erg.report(flag, "5.5").data["joules"] for flag in ("--until", "--since")]
    assert sum(parts) == pytest.approx(erg.report().data["joules"])


def test_kernels_inside_a_gap_are_uncertain_and_the_others_are_not(erg):
    node, gpu, app = machine()
    with app.region("before"):
        work(app, 4)
    app.sleep(0.5)
    with app.region("inside"):
        app.launch("hidden", 3, 600)
    app.sleep(0.5)
    work(app, 2)
    app.sleep(0.5)
    lose(gpu, (4.8, 8.2))
    write(erg, node)
    report, regions = erg.report(), erg.report("--by", "region")
    for name, joules in (("hot", 1200), ("cold", 720)):
        assert [report[name][key] for key in ("joules_low", "joules_high")] == pytest.approx(
            [joules] * 2, rel=0.04
        )
    assert regions["before"]["joules_high"] == pytest.approx(1280, rel=0.04)
    for row in report["hidden"], regions["inside"]:
        assert (holds(row, 1800), row["basis"] == "measured") == (True, False)
    assert "from 4.80 to 8.20 s" in notes(report)["readings_lost"]


class TestLoss:
    @pytest.mark.parametrize(
        ("span", "untouched", "touched"),
        [
            ((6, 11), ["--until", "5.9"], ["--since", "7"]),
            ((-1, 3), ["--since", "3.1"], ["--until", "2"]),
            ((4, 7), ["--since", "7.1"], ["--since", "5", "--until", "6"]),
        ],
        ids=["end", "start", "middle"],
    )
    def test_makes_incomplete_only_the_ranges_that_it_touches(self, erg, span, untouched, touched):
        node, gpu = steady_run()
        lose(gpu, span)
        write(erg, node)
        whole, clean = erg.report(), erg.report(*untouched)
        assert not whole.data["complete"]
        assert f"from {max(span[0], 0):.2f} to {min(span[1], 10):.2f} s" in whole.notes
        assert not erg.report(*touched).data["complete"]
        assert (clean.data["complete"], "readings" in clean.notes) == (True, False)

    def test_failed_reads_show_even_a_brief_one(self, erg):
        node, gpu = steady_run()
        lose(gpu, (9.7, 11))
        gpu.samples.append(("failed_reads", START_NS + to_ns(9.72), 5))
        write(erg, node)
        assert not erg.report().data["complete"]
        assert erg.report("--until", "9").notes == ""

    @pytest.mark.parametrize("span", [(1.1, 1.4), (2.6, 5.4)], ids=["brief", "while idle"])
    def test_some_gaps_are_only_named(self, erg, span):
        node, gpu, app = machine()
        work(app, 2)
        app.sleep(3)
        work(app, 2)
        app.sleep(0.5)
        lose(gpu, span)
        write(erg, node)
        report = erg.report()
        assert (report.data["complete"], "readings_gap" in notes(report)) == (True, True)

    def test_an_idle_gap_is_one_if_its_line_starts_at_a_launchs_power(self, erg):
        node, gpu, app = machine()
        work(app, 2)
        app.launch("hot", 0.5, HOT_W)
        app.sleep(10)
        lose(gpu, (3, 12.9))
        write(erg, node)
        assert "from 3.00 to 12.90 s" in notes(erg.report())["readings_lost"]

    def test_many_brief_gaps_are_one(self, erg):
        node, gpu = steady_run()
        lose(gpu, *((i + 0.1, i + 0.9) for i in range(1, 5)))
        write(erg, node)
        report = erg.report("--by", "sensor")
        assert (report["gpu0"]["lost_seconds"], report.data["complete"]) == (
            pytest.approx(3.2),
            False,
        )
        assert erg.report("--since", "5").data["complete"]

    def test_a_gpu_that_never_answers_is_one(self, erg):
        node, _ = steady_run()
        silent = node.gpu(1)
        work(node.process(silent), 9)
        silent.lose_readings(-1, 11)
        write(erg, node)
        assert "gpu1 lost its readings for 10.0 s" in notes(erg.report())["readings_lost"]

    @pytest.mark.parametrize("answers", [False, True], ids=["silent", "standing still"])
    def test_a_cpu_that_stops_is_one(self, erg, answers):
        node, _ = steady_run()
        cpu = node.package()
        if answers:
            cpu.load(3, 10, 0)
        else:
            cpu.lose_readings(3, 11)
        write(erg, node)
        assert "cpu0 lost its readings for 7.00 s" in notes(erg.report())["readings_lost"]
        assert erg.report("--until", "2.9").data["complete"]

    def test_a_gpu_that_was_not_used_is_no_loss(self, erg):
        node, _ = steady_run()
        lose(node.gpu(1), (3, 11))
        write(erg, node)
        assert erg.report().data["complete"]

    def test_a_rank_that_ends_early_is_no_loss(self, erg):
        ranks = [Recorder(rank=rank, ranks=2) for rank in range(2)]
        for rank, node in enumerate(ranks):
            app = node.process(node.gpu(rank))
            work(app, 2 + 4 * rank)
            app.sleep(0.1)
        write(erg, *ranks)
        assert erg.report().data["complete"]


class TestImportedLogs:
    def log(self, erg, rows, *regions):
        """Rows are (seconds, GPU, watts), and regions (name, start, end)."""
        start_ns = WALL_START_S * NS_PER_S
        lines = [f"{start_ns + to_ns(t_s)},GPU,{gpu},{watts}\n" for t_s, gpu, watts in rows]
        (erg.folder / "in").mkdir()
        (erg.folder / "in/power_samples.csv").write_text(
            "timestamp_ns,domain,device_id,power_watts\n" + "".join(lines)
        )
        events = [
            f"{i + 1},0,{name},USER_REGION,{start_ns + to_ns(a)},{start_ns + to_ns(b)}\n"
            for i, (name, a, b) in enumerate(regions)
        ]
        if events:
            (erg.folder / "in/events.csv").write_text(
                "id,parent_id,name,category,start_ns,end_ns\n" + "".join(events)
            )
        erg.run("import", "in")

    def test_a_gap_spoils_only_the_regions_in_it(self, erg):
        rows = [(t, 0, 200 + t % 2) for t in range(100) if not 40 < t < 70]
        self.log(erg, rows, ("read", 5, 35), ("unread", 45, 65))
        report = erg.report("--by", "region")
        assert (report["read"]["basis"], report["unread"]["basis"]) == ("measured", "model")
        assert report["read"]["joules_high"] == pytest.approx(6015, rel=0.06)
        assert report["unread"]["joules_high"] > 1.25 * 4000
        assert (report.data["complete"], "from 40.00 to 70.00 s" in report.notes) == (False, True)

    def test_one_of_two_gpus_stops(self, erg):
        rows = [(t, gpu, 200 + t % 2) for t in range(30) for gpu in (0, 1) if gpu == 0 or t <= 12]
        self.log(erg, rows)
        assert "gpu1 lost its readings for 17.0 s" in notes(erg.report())["readings_lost"]
        assert erg.report("--until", "12").data["complete"]

    @pytest.mark.parametrize("readings", [2, 3, 5])
    def test_a_region_over_a_few_readings_gets_their_energy(self, erg, readings):
        self.log(erg, [(t, 0, 130 + t) for t in range(readings)], ("all", 0, readings - 1))
        report = erg.report("--by", "region")
        joules = (130 + (readings - 1) / 2) * (readings - 1)
        assert (report["all"]["joules"], report["all"]["basis"]) == (pytest.approx(joules), "split")
        assert "regions_got_untraced" in notes(report)


def test_a_counter_has_a_gaps_total_but_not_its_timing(erg):
    node = Recorder()
    cpu, app = node.package(0, watts=50), node.process()
    with app.region("all"):
        app.sleep(3)
        with app.region("inside"):
            app.sleep(2)
        app.sleep(5)
    cpu.load(0.5, 1.5, 150)
    cpu.load(3, 5, 150)
    cpu.lose_readings(2, 9)
    write(erg, node)
    report = erg.report("--by", "region")
    assert [report["all"][key] for key in ("joules_low", "joules_high")] == pytest.approx(
        [800] * 2, 0.03
    )
    assert holds(report["all/inside"], 300)
    assert "from 2.00 to 9.00 s" in notes(report)["readings_bridged"]


class TestCounterAgainstPower:
    def run(self, erg, gain, silent=(0, 0)):
        node = Recorder(seconds=10)
        gpu = node.gpu(0, watts=100, channel="instant_mw", counter_is_best=True)
        gpu.load(2, 6, 300)
        add_channel(gpu, "energy_mj", 0.02, silent, gain)
        write(erg, node)
        report = erg.report("--by", "sensor")
        return report["gpu0"], {code for code in notes(report) if code.startswith("counter")}

    @pytest.mark.parametrize(
        ("gain", "joules", "codes"),
        [
            (1.05, 1890, set()),
            (0.6, 1080, {"counter_doubtful"}),
            (0.01, 1800, {"counter_broken"}),
            (3, 1800, {"counter_broken"}),
        ],
    )
    def test_a_counter_that_is_far_off_is_replaced(self, erg, gain, joules, codes):
        row, found = self.run(erg, gain)
        assert (row["joules"], found) == (pytest.approx(joules), codes)

    def test_so_is_one_that_stops(self, erg):
        row, found = self.run(erg, 1, silent=(8.2, 11))
        assert (row["joules"], found) == (pytest.approx(1800), {"counter_broken"})


@pytest.mark.parametrize("watts", [50000, -100], ids=["too high", "negative"])
@pytest.mark.parametrize("channel", ["energy_mj", "instant_mw", "buffered_mw"])
def test_energy_is_unknown_if_every_reading_is_impossible(erg, channel, watts):
    node = Recorder()
    node.process(node.gpu(0, watts, channel=channel)).launch("hot", 2)
    write(erg, node)
    report = erg.report()
    assert (report.data["joules"], report["hot"]["joules"]) == (None, None)
    assert "readings_impossible" in notes(report)
    assert "counter_stuck" not in notes(report)


def test_impossible_first_steps_of_a_counter_are_not_zero(erg):
    node = Recorder(seconds=4)
    node.package(0, watts=100).load(0, 2, 1e6)
    write(erg, node)
    report = erg.report()
    assert report.data["joules"] == pytest.approx(400)
    assert {"readings_impossible", "readings_lost"} <= notes(report).keys()
