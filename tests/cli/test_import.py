"""The open CSV form, in the variants that people save."""

import json

import pytest
from conftest import ROOT

EPOCH_NS = 1766656800123456789
NAME = 'fold<int, "x">;y'


def tables():
    """Two seconds at 100 W, with one at 400 W in the middle."""
    sensors = [["channel", "t_ns", "value"]]
    for ms in range(0, 3001, 20):
        sensors.append(
            ["buffered_mw", EPOCH_NS + ms * 10**6, 400000 if 1000 < ms <= 2000 else 100000]
        )
    kernels = [["start_ns", "end_ns", "stream", "blocks", "threads", "name"]]
    for ms in range(1000, 2000):
        kernels.append([EPOCH_NS + ms * 10**6, EPOCH_NS + (ms + 1) * 10**6, 7, 132, 256, NAME])
    return {"sensors.csv": sensors, "kernels.csv": kernels}


def save(erg, files, separator=",", newline="\n", encoding="utf-8", title=""):
    def cell(value):
        return '"' + value.replace('"', '""') + '"' if isinstance(value, str) else str(value)

    (erg.folder / "in").mkdir(exist_ok=True)
    for name, rows in files.items():
        text = title + "".join(separator.join(map(cell, row)) + newline for row in rows)
        (erg.folder / "in" / name).write_bytes(text.encode(encoding, "surrogateescape"))


def assert_known_answer(erg):
    erg.run("import", "in")
    report = erg.report()
    assert (report.data["seconds"], report.data["joules"]) == pytest.approx((3, 600))
    assert report[NAME]["calls"] == 1000
    assert report[NAME]["joules"] == pytest.approx(400, rel=0.015)
    assert report["[idle]"]["joules"] == pytest.approx(200, rel=0.03)
    return report


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"separator": ";", "newline": "\r\n", "encoding": "utf-8-sig"},
        {"separator": "\t", "encoding": "utf-16"},
        {"separator": " , ", "newline": "\r"},
        {"title": "My run\n\n", "newline": "\n,,\n"},
    ],
)
def test_styles(erg, style):
    save(erg, tables(), **style)
    assert_known_answer(erg)


def test_any_order_of_rows_and_columns_and_repeated_headers(erg):
    save(
        erg,
        {
            name: [r[::-1] for r in (rows[0], *rows[:0:-1], rows[0])]
            for name, rows in tables().items()
        },
    )
    assert_known_answer(erg)


def test_missing_values_unknown_channels_and_a_cut_off_line(erg):
    files = tables()
    files["sensors.csv"] += [["temp_c", EPOCH_NS, "[N/A]"], ["fan_rpm", EPOCH_NS, 1]]
    save(erg, files)
    with open(erg.folder / "in/kernels.csv", "a") as kernels:
        kernels.write("17666568")
    notes = assert_known_answer(erg).notes
    assert "fan_rpm" in notes
    assert "cut-off last line" in notes


def test_counter_alone_that_steps_back(erg):
    files = tables()
    files["sensors.csv"][1:] = [
        [
            "energy_mj",
            EPOCH_NS + ms * 10**6,
            100 * ms + 300 * min(max(ms - 1000, 0), 1000) + (10**7 if ms < 500 else 0),
        ]
        for ms in range(0, 3001, 20)
    ]
    save(erg, files)
    assert "1 impossible readings" in assert_known_answer(erg).notes


def test_gap_is_bridged_and_told(erg):
    files = tables()
    del files["sensors.csv"][60:90]
    save(erg, files)
    assert "no readings for 620 ms" in assert_known_answer(erg).notes


def test_pauses_get_their_own_row(erg):
    files = tables()
    files["kernels.csv"].append([EPOCH_NS + 10**8, EPOCH_NS + 2 * 10**8, 7, 1, 1, "nap"])
    save(erg, files)
    (erg.folder / "in/meta.json").write_text(json.dumps({"device": "Card", "dither_kernel": "nap"}))
    erg.run("import", "in")
    assert erg.report()["[dither]"]["joules"] == pytest.approx(10, rel=0.02)
    assert erg.report("--by", "sensor")["gpu0"]["model"] == "Card"


@pytest.mark.parametrize(("kept", "row"), [("sensors.csv", "[untraced]"), ("kernels.csv", NAME)])
def test_one_file_alone(erg, kept, row):
    save(erg, {kept: tables()[kept]})
    erg.run("import", "in")
    (only,) = erg.report().rows
    assert (only["name"], only["joules"]) == (row, 600 if kept == "sensors.csv" else None)


def test_clocks_that_do_not_overlap_are_told(erg):
    files = tables()
    for row in files["kernels.csv"][1:]:
        row[:2] = row[0] - EPOCH_NS, row[1] - EPOCH_NS
    save(erg, files)
    erg.run("import", "in")
    assert erg.report()[NAME]["joules"] is None
    assert "1,000 launches ran where or when no sensor was read" in erg.report().notes


@pytest.mark.parametrize(
    ("row", "column", "value", "complaint"),
    [
        (5, 0, "1.76666E+18", "kernels.csv:6: start_ns is '1.76666E+18', which has lost digits"),
        (9, 1, "soon", "kernels.csv:10: end_ns is 'soon', which is not a number"),
        (2, 0, -5, "is negative"),
        (0, 1, "stop", "no header with a column 'end_ns'"),
    ],
)
def test_bad_input_is_named_and_the_earlier_recording_stays(erg, row, column, value, complaint):
    files = tables()
    save(erg, files)
    erg.run("import", "in")
    files["kernels.csv"][row][column] = value
    save(erg, files)
    assert complaint in erg.run("import", "in", status=1).stderr
    assert erg.report()[NAME]["calls"] == 1000
    assert len(list(erg.folder.glob("*.erg"))) == 1


def test_hostile_names_stay_text(erg):
    names = ["=cmd()", "\033[2Jwipe", "two\nlines", "bad\udcffbyte", "", "%s%n", "x" * 100000]
    files = tables()
    for row, name in zip(files["kernels.csv"][1:], names, strict=False):
        row[5] = name
    save(erg, files)
    erg.run("import", "in")
    in_csv = {row["name"] for row in erg.csv()}
    assert in_csv >= {"'=cmd()", "two\nlines", "bad\\xffbyte", "", "%s%n", names[-1], NAME}
    assert "=cmd()" in erg.report()
    for verb in ("report", "dump"):
        text = erg.run(verb).stdout
        assert "\033" not in text
        assert "two\\x0alines" in text


def launch(from_s, until_s, name, stream=7):
    return [EPOCH_NS + round(from_s * 1e9), EPOCH_NS + round(until_s * 1e9), stream, 132, 256, name]


@pytest.mark.parametrize("alone_s", [0, 2e-6])
def test_kernel_that_is_brief_alone_and_long_beside_another(erg, alone_s):
    files = tables()
    files["kernels.csv"] += [
        launch(0.5 + i / 1000, 0.5 + i / 1000 + alone_s, "a") for i in range(20)
    ]
    files["kernels.csv"].append(launch(1, 2, "a", stream=8))
    save(erg, files)
    erg.run("import", "in")
    report = erg.report()
    assert report.adds_up()
    assert (report["a"]["joules"], report["a"]["basis"]) == (pytest.approx(200, rel=0.05), "split")


def test_frozen_counter_is_not_a_measured_zero(erg):
    files = tables()
    files["sensors.csv"][1:] = [
        ["energy_mj", EPOCH_NS + ms * 10**6, 5] for ms in range(0, 3001, 20)
    ]
    save(erg, files)
    erg.run("import", "in")
    report = erg.report()
    assert (report[NAME]["joules"], "did not move" in report.notes) == (None, True)


def test_kernel_that_outlasts_the_readings(erg):
    files = tables()
    files["kernels.csv"][1:] = [launch(1, 5, NAME)]
    del files["sensors.csv"][101:]
    save(erg, files)
    erg.run("import", "in")
    report = erg.report()
    assert report[NAME]["watts"] == pytest.approx(400, rel=0.02)
    assert "in part" in report.notes


def test_kernel_inside_a_gap_is_not_called_measured(erg):
    files = tables()
    del files["sensors.csv"][45:110]
    save(erg, files)
    erg.run("import", "in")
    assert erg.report()[NAME]["basis"] == "split"


def test_a_scrap_of_the_best_channel_does_not_set_the_span(erg):
    files = tables()
    for row in files["sensors.csv"][1:]:
        row[0] = "instant_mw"
    files["sensors.csv"] += [["buffered_mw", EPOCH_NS + ms * 10**6, 100000] for ms in (0, 20)]
    save(erg, files)
    assert_known_answer(erg)


def test_years_without_readings_are_fitted_at_once(erg):
    """One wrong digit gives such times. Fitting every window between them would take days."""
    files = tables()
    years_s = 2e8
    files["sensors.csv"].append(["buffered_mw", EPOCH_NS - round(years_s * 1e9), 100000])
    files["kernels.csv"].append(launch(-years_s, 0.5, "early"))
    save(erg, files)
    erg.run("import", "in")
    report = erg.report()
    assert report.adds_up()
    assert report["early"]["watts"] == pytest.approx(100, rel=0.01)
    assert report[NAME]["joules"] == pytest.approx(400, rel=0.03)
    assert "no readings for" in report.notes


def test_a_neighbours_rhythm_is_not_taken_for_the_sensors_response(erg):
    """Another process on a fake GPU adds 500 W half of the time, also during our 220 W kernel.
    A box response of 210 ms happens to align its bursts with ours, and would charge us for all."""
    erg.run("import", ROOT / "tests/data/neighbour")
    assert erg.report("--by", "sensor").rows[0]["response"] == "exponential"
    assert erg.report()["ours"]["joules"] == pytest.approx(0.5 * (220 + 500 / 2), rel=0.1)
