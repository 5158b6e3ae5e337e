"""Perfetto, pprof and folded stacks, each read back by its own project's code."""

import collections
import itertools
import re
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
import scenarios
from conftest import ROOT
from generated import Recorder, write
from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent

FORMATS = ("html", "perfetto", "pprof", "folded")
RANGES = [(), ("--since", "1.2345", "--until", "3.1")]
FLAMEGRAPH = "usr/share/perl5/Devel/NYTProf/flamegraph.pl"

Slice = collections.namedtuple("Slice", "track name start end joules flows parent")


class Perfetto:
    """A trace by Perfetto's rules: events in order of time, and an end for the latest begin."""

    def __init__(self, erg, recording, *flags):
        erg.run("export", recording, "--to", "perfetto", "-o", "trace", *flags)
        trace = Trace.FromString((erg.folder / "trace").read_bytes())
        assert trace.packet[0].sequence_flags == TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
        self.tracks, self.units, self.names = {}, {}, {}
        for packet in trace.packet:
            self.learn(packet)
        self.slices, self.counters = [], collections.defaultdict(list)
        begun = collections.defaultdict(list)
        for packet in sorted(trace.packet, key=lambda packet: packet.timestamp):
            event, now = packet.track_event, packet.timestamp
            if event.type == TrackEvent.TYPE_COUNTER:
                name = self.tracks[event.track_uuid][-1]
                self.counters[name].append((now, event.double_counter_value))
            if event.type in (TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_INSTANT):
                begun[event.track_uuid].append((now, event))
            if event.type in (TrackEvent.TYPE_SLICE_END, TrackEvent.TYPE_INSTANT):
                stack = begun[event.track_uuid]
                self.add_slice(*stack.pop(), now, stack and self.names[stack[-1][1].name_iid])
        assert not any(begun.values())

    def learn(self, packet):
        assert packet.trusted_packet_sequence_id
        assert not any(map(UnknownFieldSet, (packet, packet.track_event, packet.track_descriptor)))
        self.names |= {name.iid: name.name for name in packet.interned_data.event_names}
        assert not packet.track_event.name_iid or packet.track_event.name_iid in self.names
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            above = self.tracks[track.parent_uuid] if track.parent_uuid else ()
            self.tracks[track.uuid] = (*above, track.name)
            self.units[track.name] = track.counter.unit_name

    def add_slice(self, start, event, end, parent):
        joules = sum(a.double_value for a in event.debug_annotations if a.name == "joules")
        flows = (*event.flow_ids, *event.terminating_flow_ids)
        track, name = self.tracks[event.track_uuid], self.names[event.name_iid]
        self.slices.append(Slice(track, name, start, end, joules, flows, parent or None))

    def on(self, part):
        return [item for item in self.slices if part in item.track[-1]]


def pprof(erg, recording, *flags, index="energy"):
    """Each stack's value, outermost frame first, as `go tool pprof` lists them."""
    erg.run("export", recording, "-o", "profile.pb.gz", *flags)
    command = ["go", "tool", "pprof", "-traces", f"-sample_index={index}", "profile.pb.gz"]
    command[3:3] = ["-unit=ns"] if index == "time" else []
    result = subprocess.run(command, cwd=erg.folder, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    stacks = collections.Counter()
    for trace in re.split(r"^-+\+-+\n", result.stdout, flags=re.MULTILINE)[1:-1]:
        value, frames = trace.strip().split(None, 1)
        stack = tuple(frame.strip() for frame in reversed(frames.splitlines()))
        stacks[stack] += float(re.match(r"-?[\d.]+", value)[0])
    return stacks


def flamegraph(erg, recording, *flags):
    """Each frame's joules, from the titles of flamegraph.pl's picture."""
    folded = erg.run("export", recording, "--to", "folded", "-o", "-", *flags).stdout
    script = next(p for root in (ROOT / ".deps", Path("/")) if (p := root / FLAMEGRAPH).exists())
    command = ["perl", script, "--minwidth=0", "--factor=1000000", "--countname=uJ"]
    result = subprocess.run(command, input=folded, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    titles = ET.fromstring(result.stdout).iter("{http://www.w3.org/2000/svg}title")
    found = (re.fullmatch(r"(.*) \(([\d,]+) uJ, [\d.]+%\)", title.text) for title in titles)
    return {match[1]: int(match[2].replace(",", "")) / 1e6 for match in found}


@pytest.mark.parametrize("flags", RANGES)
def test_perfetto_adds_up_to_the_report(erg, flags):
    recording = scenarios.heat(erg)
    trace, report = Perfetto(erg, recording, *flags), erg.report(recording, *flags)
    power = trace.counters["gpu0 measured power"]
    area = sum((b[0] - a[0]) * (a[1] + b[1]) / 2e9 for a, b in itertools.pairwise(power))
    assert [area, trace.counters["gpu0 energy"][-1][1]] == pytest.approx(
        [report.data["joules"]] * 2
    )
    assert [trace.units[f"gpu0 {name}"] for name in ("fitted power", "energy", "temperature")] == [
        "W",
        "J",
        "°C",
    ]
    assert [note.name for note in trace.on("notes")] == [
        note["text"] for note in report.data["notes"]
    ]

    launches = trace.on("gpu0 stream")
    assert {item.name for item in launches} == {row["name"] for row in report.rows if row["calls"]}
    for row in (row for row in report.rows if row["calls"]):
        own = [item for item in launches if item.name == row["name"]]
        assert row["calls"] <= len(own) <= row["calls"] + bool(flags)
        assert sum(item.end - item.start for item in own) / 1e9 == pytest.approx(row["seconds"])
        assert sum(item.joules for item in own) == pytest.approx(row["joules"])


def test_perfetto_shares_a_rows_energy_among_groups_that_overlap(erg):
    recording = scenarios.overlapping_groups(erg)
    erg.report(recording)  # so that the export reads the cache
    joules = sum(item.joules for item in Perfetto(erg, recording).on("gpu0 stream"))
    assert joules == pytest.approx(900, rel=0.01)


def test_perfetto_has_the_fit_that_report_writes(erg):
    recording = scenarios.hostile(erg)
    erg.run("report", recording, "--write-fit", "fit.csv")
    rows = [line.split(",") for line in (erg.folder / "fit.csv").read_text().splitlines()[1:]]
    fitted = {
        round(t / 1e6): watts for t, watts in Perfetto(erg, recording).counters["gpu0 fitted power"]
    }
    inside = [(round(float(row[1]) * 1e3), float(row[3])) for row in rows]
    matched = [
        fitted[ms] == pytest.approx(watts, abs=0.002) for ms, watts in inside if ms in fitted
    ]
    assert all(matched)
    assert len(matched) > 0.95 * len(rows)


def test_perfetto_keeps_launches_that_overlap_in_a_stream_apart(erg):
    launches = [(10, 50, 7, "a"), (30, 90, 7, "b"), (50, 60, 7, "c"), (50, 60, 8, "d")]
    recording = scenarios.imported(
        erg, [("instant_mw", ms, 1e5) for ms in range(0, 101, 10)], launches
    )
    slices = Perfetto(erg, recording).on("stream")
    assert {(s.start / 1e6, s.end / 1e6, int(s.track[-1][-1]), s.name) for s in slices} == set(
        launches
    )


def test_perfetto_lines_hosts_up_by_their_wall_clocks(erg):
    recording = scenarios.two_hosts(erg, wall_ahead_s=100)
    trace = Perfetto(erg, recording)
    assert {
        (s.track[0].split(" (")[0], s.track[1], s.name, round(s.start / 100e9))
        for s in trace.on("stream")
    } == {
        ("rank 0: app on a", "a/gpu0 stream 0", "hot", 0),
        ("rank 1: app on b", "b/gpu1 stream 0", "cold", 1),
    }
    ends = [trace.counters[f"{sensor} energy"][-1] for sensor in ("a/gpu0", "b/gpu1")]
    assert [round(t_ns / 100e9) for t_ns, _ in ends] == [0, 1]
    assert [joules for _, joules in ends] == pytest.approx([240, 140])
    assert erg.report(recording).data["joules"] == pytest.approx(380)


@pytest.mark.parametrize("flags", RANGES)
def test_stacks_of_kernels_are_the_reports_rows(erg, flags):
    recording = scenarios.heat(erg)
    report = erg.report(recording, *flags)
    for index, column, unit in (
        ("energy", "joules", 1e6),
        ("time", "seconds", 1e9),
        ("launches", "calls", 1),
    ):
        expected = {(row["name"],): (row[column] or 0) * unit for row in report.rows}
        assert pprof(erg, recording, *flags, index=index) == pytest.approx(
            expected, rel=1e-7, abs=0.6
        )
    expected = {row["name"]: row["joules"] for row in report.rows} | {"all": report.data["joules"]}
    assert flamegraph(erg, recording, *flags) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("view", "make", "launch_count"),
    [("region", scenarios.regions, 42), ("callpath", scenarios.callpaths, 4000)],
)
def test_stacks_of_a_tree_are_the_reports_rows(erg, view, make, launch_count):
    recording = make(erg)
    rows, report = erg.csv("--by", view), erg.report()
    expected = scenarios.self_joules(rows)
    assert max(map(len, expected)) > 2
    energy = pprof(erg, recording)
    assert {stack: energy[stack] / 1e6 for stack in expected} == pytest.approx(expected, abs=1e-5)
    assert sum(energy.values()) / 1e6 == pytest.approx(report.data["joules"])
    launches = pprof(erg, recording, index="launches").values()
    assert (sum(launches), min(launches)) == (launch_count, 0)
    seconds = sum(row["seconds"] for row in report.rows)
    assert sum(pprof(erg, recording, index="time").values()) / 1e9 == pytest.approx(seconds)

    frames = flamegraph(erg, recording)
    assert frames["all"] == pytest.approx(report.data["joules"])
    names = [row["name"] for row in rows]
    for row in (row for row in rows if names.count(row["name"]) == 1 and float(row["joules"]) > 1):
        assert frames[row["name"]] == pytest.approx(float(row["joules"]), abs=1e-4)


def test_perfetto_has_regions_and_a_flow_from_each_launch(erg):
    trace = Perfetto(erg, scenarios.regions(erg))
    regions = trace.on("regions")
    expected = collections.Counter()
    for row in erg.csv("--by", "region"):
        expected[row["name"]] += float(row["seconds"]) * (row["kind"] == "region")
    for name, seconds in (+expected).items():
        found = sum(item.end - item.start for item in regions if item.name == name)
        assert found / 1e9 == pytest.approx(seconds)
    nesting = {("step", None), ("heat", "step"), ("cool", "step"), ("brief", None), ("long", None)}
    assert ({(item.name, item.parent) for item in regions}, len(regions)) == (nesting, 8)
    within_heat = (regions[0].start + regions[0].end) / 2e9
    cut = Perfetto(erg, "ergtrace.erg", "--since", str(within_heat)).on("regions")
    assert {(item.name, item.parent) for item in cut} == nesting

    launches = {item.flows: item for item in trace.on("launches")}
    kernels = trace.on("stream")[2:]  # launches are watched from the first region on
    assert len(launches) == len(kernels) == 40
    for kernel in kernels:
        launch = launches[kernel.flows]
        assert launch.start <= kernel.start
        around = {item.name for item in regions if item.start <= launch.start < item.end}
        assert around & {"heat", "cool"} == {"heat" if kernel.name == "hot" else "cool"}


def test_perfetto_has_kokkos_loops_on_the_host(erg):
    trace, report = Perfetto(erg, scenarios.host_loops(erg)), erg.report()
    triads = [item for item in trace.on("loops") if item.name == "triad"]
    assert len(triads) == report["triad"]["calls"] == 400
    assert sum(item.joules for item in triads) == pytest.approx(report["triad"]["joules"])
    assert report["triad"]["joules"] == pytest.approx(20, rel=1e-3)


def test_hostile_names_stay_one_frame_each(erg):
    recording = scenarios.hostile(erg)
    printable = [*scenarios.HOSTILE_NAMES]
    printable[4] = r'two\x0alines, "quoted" \x1b[31m \xff'
    assert [item.name for item in Perfetto(erg, recording).on("stream")] == printable
    assert pprof(erg, recording).keys() == {(name,) for name in (*printable, "[idle]")}
    frames = flamegraph(erg, recording)
    assert frames.pop("all") == pytest.approx(erg.report(recording).data["joules"])
    changes = str.maketrans({";": r"\x3b", "<": "(", ">": ")"})  # the last two are flamegraph.pl's
    assert frames.keys() == {
        n.translate(changes).replace(" 12", "_12") for n in (*printable, "[idle]")
    }


def test_unknown_energy_is_not_stacked_as_zero(erg):
    scenarios.unmeasured(erg)
    for name in "pprof", "folded":
        assert (
            "no energy was measured"
            in erg.run("export", "--to", name, "-o", "out", status=1).stderr
        )
        assert not list(erg.folder.glob("out*"))
    assert len(Perfetto(erg, "ergtrace.erg").on("device 0 stream")) == 20


@pytest.mark.parametrize("name", FORMATS)
def test_a_full_disk_is_an_error(erg, name):
    result = erg.run("export", scenarios.hostile(erg), "--to", name, "-o", "/dev/full", status=1)
    assert "No space left" in result.stderr


def test_by_chooses_the_stacks(erg):
    node = Recorder()
    app = node.process(node.gpu())
    with app.region("solve"):
        app.launch("k", 0.001, 400, count=100)
    write(erg, node)
    words = ("export", "--to", "folded", "-o", "-", "--by")
    assert erg.run(*words, "region").stdout.startswith("solve ")
    assert erg.run(*words, "kernel").stdout.startswith("k ")
    assert "nothing to stack by callpath" in erg.run(*words, "callpath", status=1).stderr
    assert "takes no --by" in erg.run("export", "--to=html", "--by=kernel", status=2).stderr
