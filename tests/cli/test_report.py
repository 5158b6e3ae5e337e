"""Reports and the command line, on real recordings."""

import json
import os
import pty
import shutil

import pytest
from conftest import BUILD, ROOT, read_until_closed

KERNEL_COLUMNS = "name,calls,seconds,joules,joules_low,joules_high,dynamic_joules,watts,basis,group"


@pytest.fixture
def heat(erg):
    shutil.copytree(
        ROOT / "examples/heat-h100.erg",
        erg.folder / "ergtrace.erg",
        ignore=shutil.ignore_patterns("fit.cache"),
    )
    return erg


def test_shipped_h100_recording(heat):
    assert sum(file.stat().st_size for file in (heat.folder / "ergtrace.erg").iterdir()) < 10**6
    report, sensor = heat.report(), heat.report("--by", "sensor")["gpu0"]
    assert [report.calls_of(name) for name in ("diffuse", "react", "cool_edges")] == [25000] * 3
    assert report["cool_edges(float*)"]["basis"] == "fitted"
    assert 110 < report["cool_edges(float*)"]["watts"] < 170  # one block: little above idle
    assert sensor["joules"] == pytest.approx(sensor["counter_joules"], rel=0.005)
    assert 1150 < sensor["converter_hz"] < 1300
    assert report.adds_up()


def test_format_version_1_opens_whole(erg):
    recording = shutil.copytree(ROOT / "tests/data/format-1.erg", erg.folder / "x.erg")
    kinds = [line.split()[1] for line in erg.run("dump", recording).stdout.splitlines()[1:]]
    counts = {kind: kinds.count(kind) for kind in set(kinds)}
    assert counts == json.loads((ROOT / "tests/data/format-1.json").read_text())
    assert erg.report(recording).data["complete"]


@pytest.mark.parametrize("view", ["kernel", "sensor", "process"])
def test_csv_and_json_agree(heat, view):
    rows = heat.csv("--by", view)
    assert ",".join(rows[0]).startswith(
        KERNEL_COLUMNS if view == "kernel" else "name,calls,seconds,joules"
    )
    for row, twin in zip(rows, heat.report("--by", view).rows, strict=True):
        assert (row["name"], float(row["joules"])) == (twin["name"], twin["joules"])
    assert rows[0]["name"].split("(")[0] in heat.run("report", "--by", view).stdout


def test_ranges_partition_the_run(heat):
    whole, early, late = heat.report(), heat.report("--until", "4s"), heat.report("--since=4s")
    assert early.data["seconds"] == 4
    assert early.data["joules"] + late.data["joules"] == pytest.approx(whole.data["joules"])
    assert early.calls_of("react") + late.calls_of("react") == whole.calls_of("react")
    assert early.adds_up()
    assert late.adds_up()
    assert "beyond the run" in heat.run("report", "--since", "1h", status=1).stderr


def test_fit_is_reused_until_the_recording_changes(heat):
    first = heat.run("report").stdout
    assert heat.run("report").stdout == first
    cache = heat.folder / "ergtrace.erg/fit.cache"
    cache.write_text(cache.read_text().replace('"react(float*)"', '"from the cache"'))
    assert "from the cache" in heat.report()

    (file,) = cache.parent.glob("*.ergs")
    os.truncate(file, file.stat().st_size // 2)
    assert 0 < heat.report()["react(float*)"]["calls"] < 25000
    cache.write_text("{ not a cache")
    assert "react(float*)" in heat.report()


def test_damage_is_told(heat):
    (file,) = (heat.folder / "ergtrace.erg").glob("*.ergs")
    with open(file, "r+b") as stream:
        stream.seek(file.stat().st_size // 2)
        stream.write(b"\0" * 100)
    report = heat.report()
    assert "damaged bytes" in report.notes
    assert report.adds_up()


def test_fit_can_be_written_out(heat):
    heat.run("report", "--write-fit", "fit.csv")
    rows = [line.split(",") for line in (heat.folder / "fit.csv").read_text().splitlines()[1:]]
    misses = sorted(abs(float(row[2]) - float(row[3])) for row in rows)
    assert len(misses) > 300
    assert misses[len(misses) // 2] < 5


def test_long_work_shows_progress_on_a_terminal_only(heat):
    heat.env["LD_PRELOAD"] = str(BUILD / "tests/libfast_clock.so")
    heat.env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    ours, theirs = pty.openpty()
    with heat.start("report", stderr=theirs) as report:
        os.close(theirs)
        drawn = read_until_closed(ours)
    os.close(ours)
    assert (report.returncode, b"\rfitting: " in drawn) == (0, True)
    assert heat.run("report", "--until", "2s").stderr == ""


def test_output_that_cannot_be_written_is_a_failure(heat):
    with open("/dev/full", "w") as full:
        assert "cannot write" in heat.run("report", stdout=full, status=1).stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("reprot", 2, "did you mean 'report'"),
        ("record --dithr -- true", 2, "did you mean '--dither'"),
        ("record", 2, "something is missing"),
        ("record --delay soon true", 2, "not a length of time"),
        ("record --dither=0 true", 2, "not a percentage"),
        ("report --by colour", 2, "choose from kernel, family, region"),
        ("report --format", 2, "needs a value: FORMAT"),
        ("report a b", 2, "unexpected 'b'"),
        ("report --since 2s --until 1s", 2, "must be later"),
        ("report --until 0", 2, "above 0"),
        ("record --api full true", 127, "write --api=full"),
        ("record --dither 5 true", 127, "as in --dither=5"),
        ("bench --keep x", 2, "unknown option"),
        ("report nothing.erg", 1, "cannot open the recording nothing.erg"),
        ("dump .", 1, "holds no recording"),
        ("import .", 1, "holds no log that ergtrace reads"),
        ("bench accuracy --cases shufle", 2, "did you mean 'shuffle'"),
    ],
)
def test_mistakes(erg, words, status, message):
    result = erg.run(*words.split(), status=status)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("verb", ["", "record", "report", "import", "dump", "bench"])
def test_help_has_examples(erg, verb):
    assert f"Examples:\n  ergtrace {verb}" in erg.run(*verb.split(), "--help").stdout


def test_version(erg):
    assert erg.run("--version").stdout.startswith("ergtrace 0.")


def test_a_real_servers_clock_is_recovered_although_its_rough_fit_misleads(erg):
    """The first 21 s of tests/gpu/programs/llm_load.py with graphs, on an H100. At the true rate,
    tracking with the unlocked fit's watts is worse than no clock."""
    shutil.copytree(ROOT / "tests/data/server/batching-h100.erg", erg.folder / "ergtrace.erg")
    sensor = erg.report("--by", "sensor")["gpu0"]
    assert sensor["locked_share"] == 1
    assert sensor["converter_hz"] == pytest.approx(1221.4, abs=0.5)  # as in the rest of that run
    (attention,) = (row for row in erg.report().rows if row["name"].startswith("fmha_cutlassF"))
    assert attention["joules_high"] < 1.15 * attention["joules"]
