"""The export verb, and round trips through the open CSV form."""

import csv
import fcntl
import json
import os
import resource
import shutil
import signal

import pytest
from conftest import ROOT
from generated import Recorder, write

VIEWS = ("kernel", "process", "sensor", "region", "callpath")


@pytest.fixture
def heat(erg):
    shutil.copytree(ROOT / "examples/heat-h100.erg", erg.folder / "ergtrace.erg")
    return erg


def assert_same_reports(erg):
    erg.run("export", "--to", "csv", "-o", "open")
    erg.run("import", "open", "-o", "back.erg")
    for view in VIEWS:
        before, after = (erg.report(name, "--by", view) for name in ("ergtrace.erg", "back.erg"))
        assert after.rows == before.rows
        assert after.notes == before.notes


def test_real_recording_round_trip(heat):
    assert_same_reports(heat)


@pytest.mark.parametrize("name", ["format-1", "marks-1"])
def test_what_a_recorder_wrote_round_trip(erg, name):
    shutil.copytree(ROOT / f"tests/data/{name}.erg", erg.folder / "ergtrace.erg")
    assert_same_reports(erg)


def test_ranks_gpus_copies_idle_states_and_dither_round_trip(erg):
    ranks = [Recorder(rank=rank, ranks=2, dither_percent=30) for rank in (0, 1)]
    ranks[0].gpu(2)  # unused
    for number, rank in enumerate(ranks):
        app = rank.process(rank.gpu(number))
        app.sleep(0.2)
        for turn in range(30):
            app.launch(f"k{number}", 100e-6, 400, count=100)
            app.launch("ergtrace_pause", 0.001 * (1 + turn % 5), kind="pause")
        app.launch("[memcpy HtoD]", 5e-6, kind="copy")
        rank.fact("context", at_s=0.7, process=0, ordinal=0, open=False)
        app.sleep(0.4)
    write(erg, *ranks)
    assert {"dither", "copy", "idle"} <= {row["kind"] for row in erg.report().rows}
    assert_same_reports(erg)


def test_regions_labels_and_call_paths_round_trip(erg):
    node = Recorder()
    app = node.process(node.gpu())
    with app.region("outer"), app.region("=inner"):
        app.launch("a", 0.0005, 400, count=500, callpath=("main", "solve"))
        app.work(2.5, "tokens")
    write(erg, node)
    assert erg.report("--by", "region")["outer/=inner"]["work"] == 2.5
    assert erg.report("--by", "callpath")["main/solve/a"]["calls"] == 500
    assert_same_reports(erg)


def test_the_plain_columns_and_keys_stand_alone(heat):
    heat.run("export", "--to", "csv")
    folder = heat.folder / "ergtrace-csv"
    for name, count in (("kernels.csv", 6), ("sensors.csv", 3)):
        rows = list(csv.reader((folder / name).open()))
        csv.writer((folder / name).open("w")).writerows(row[:count] for row in rows)
    meta = json.loads((folder / "meta.json").read_text())
    del meta["recorders"]
    (folder / "meta.json").write_text(json.dumps(meta))
    heat.run("import", folder, "-o", "plain.erg")
    name = "diffuse(float const*, float*)"
    assert heat.report("plain.erg")[name]["joules"] == pytest.approx(
        heat.report()[name]["joules"], rel=0.02
    )
    assert heat.report("plain.erg", "--by", "sensor")["gpu0"]["limit_watts"] == 700


def test_range(heat):
    heat.run("export", "--to", "csv", "--since", "3s", "--until", "5s", "-o", "part")
    heat.run("import", "part", "-o", "part.erg")
    part, wanted = heat.report("part.erg"), heat.report("--since", "3s", "--until", "5s")
    assert (part.data["seconds"], part.data["joules"]) == pytest.approx((2, wanted.data["joules"]))
    assert part.calls_of("react") == pytest.approx(wanted.calls_of("react"), abs=1)


def test_names_stay_text_and_come_back(erg):
    names = ["=cmd()", "'=quoted", "-x", " padded ", "'; DROP TABLE", 'a,"b"\nc', "#1"]
    (erg.folder / "in").mkdir()
    with open(erg.folder / "in/kernels.csv", "w") as file:
        rows = [[i + 1, i + 2, "'" + n if n[:2] == "'=" else n] for i, n in enumerate(names)]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([["start_ns", "end_ns", "name"], *rows])
    erg.run("import", "in")
    assert_same_reports(erg)
    assert {row["name"] for row in erg.report("back.erg").rows} == set(names)
    cells = {row["name"] for row in csv.DictReader((erg.folder / "open/kernels.csv").open())}
    assert not any(cell.startswith(("=", "-")) for cell in cells)


def test_a_failed_export_leaves_the_earlier_files(heat):
    def small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    def contents():
        return {file.name: file.read_bytes() for file in (heat.folder / "out").iterdir()}

    heat.run("export", "--to", "csv", "-o", "out", "--until", "2s")
    before = contents()
    result = heat.run("export", "--to", "csv", "-o", "out", status=1, preexec_fn=small_files)
    assert "cannot write" in result.stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        ("", 2, "say which format"),
        ("--to cvs", 2, "did you mean 'csv'"),
        ("a.erg b.erg --to csv", 2, "one recording at a time"),
        ("--to csv --since 2s --until 1s", 2, "later than"),
        ("--to csv --since 1h", 1, "beyond the run"),
        ("--to csv -o -", 1, "writes a folder"),
        ("--to csv -o no/such/place", 1, "cannot write"),
    ],
)
def test_wrong_use(heat, words, status, complaint):
    assert complaint in heat.run("export", *words.split(), status=status).stderr


def test_an_interrupted_export_leaves_no_draft(heat):
    def terminate_at_the_first_write():
        """Has the kernel send the signal, by dnotify, so that it cannot come early or late."""
        folder = os.open(heat.folder / "out", os.O_RDONLY)
        os.set_inheritable(folder, True)
        fcntl.fcntl(folder, fcntl.F_SETSIG, signal.SIGTERM)
        fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_MODIFY)

    (heat.folder / "out").mkdir()
    options = {"preexec_fn": terminate_at_the_first_write, "close_fds": False}
    heat.run("export", "-o", "out/x.pftrace", status=-signal.SIGTERM, **options)
    assert not list((heat.folder / "out").iterdir())
