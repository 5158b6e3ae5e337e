"""record --rotate and --keep. tests/unit/test_rotation.c has the cases that need no real time."""

import json
import os
import signal
import sqlite3
import struct

import pytest
from conftest import wait_for

FOREVER = "device 0 begin all repeat 100000 [ begin turn launch hot@400 2 20000 sync end ]"


def pieces(fake):
    return sorted((fake.folder / "ergtrace.erg").glob("*.ergs"))


def record_until_piece(fake, number, *flags):
    """Then kills the program, and returns the recorder's messages."""
    with fake.start_recording(FOREVER, "--rotate", "1s", *flags) as recorder:
        try:
            wait_for(lambda: any(int(path.suffixes[-2][1:]) >= number for path in pieces(fake)))
            os.kill(fake.report("--by", "process").rows[0]["pid"], signal.SIGKILL)
            return recorder.communicate(timeout=300)[1]
        finally:
            recorder.terminate()


def test_pieces_add_up_and_every_command_reads_them(fake):
    record_until_piece(fake, 3, "-q", "--alone")
    whole = fake.report()
    alone = [fake.report(path) for path in pieces(fake)]
    assert all(piece.adds_up() for piece in alone)
    for key in ("joules", "seconds"):
        assert sum(piece.data[key] for piece in alone) == pytest.approx(whole.data[key], rel=1e-5)
    calls = whole.calls_of("hot")
    assert sum(piece.calls_of("hot") for piece in alone) == calls > 0
    assert "pieces_left_out" not in json.dumps(whole.data)
    assert "its other pieces" in json.dumps(alone[1].data)
    assert fake.report(pieces(fake)[1], "--by", "region")["all"]["calls"] == 0
    assert fake.run("dump").stdout.count(" kernel ") == calls
    assert sum(fake.run("dump", path).stdout.count(" kernel ") for path in pieces(fake)) == calls
    # A released ergtrace refuses a file with a required feature.
    assert all(struct.unpack_from("<Q", path.read_bytes(), 16) == (1,) for path in pieces(fake))

    pieces(fake)[0].unlink()
    kept = fake.report()
    assert kept.calls_of("hot") == calls - alone[0].calls_of("hot")
    assert not kept.data["complete"]
    assert "its earlier pieces were deleted" in json.dumps(kept.data)
    assert "before the first" in fake.run("report", "--until", "0.5s", status=1).stderr
    fake.run("export", "--to", "sqlite", "-o", "kept.db")
    with sqlite3.connect(fake.folder / "kept.db") as database:
        assert database.execute("select count(*) from launches").fetchone()[0] == kept.calls_of(
            "hot"
        )
    fake.run("export", "--to", "csv", "-o", "csv")
    fake.run("import", "csv", "-o", "again.erg")
    again = fake.report("again.erg")
    assert again.calls_of("hot") - kept.calls_of("hot") in (0, 1)  # one may run across the start
    assert again.data["joules"] == pytest.approx(kept.data["joules"], rel=1e-3)


def test_keep_deletes_old_pieces_and_the_last_gets_the_symbols(fake):
    summary = record_until_piece(fake, 2, "--keep", "1", "--callpaths")
    assert len(pieces(fake)) == 1
    assert "earlier pieces were deleted" in " ".join(summary.split())
    assert "symbols" not in summary
    assert " symbol " in fake.run("dump").stdout
    assert "Symbols added: 0." in fake.run("symbols").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--keep 3", "--keep counts the pieces of --rotate"),
        ("--rotate 10ms", "at least 1s"),
        ("--rotate 1m --keep 0", "--keep"),
        ("--rotate 1h --keep 1 --prometheus 0", "at least a minute"),
        ("--rotate 1m --replay", "trial run"),
    ],
)
def test_bad_options_are_refused(erg, flags, message):
    assert message in erg.run("record", *flags.split(), "true", status=2).stderr
