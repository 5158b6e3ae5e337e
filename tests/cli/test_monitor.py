"""`ergtrace monitor` on fake GPUs. benchmarks/monitor_pace.py measures its timing."""

import csv
import fcntl
import os
import pty
import re
import resource
import signal
import socket
import struct
import subprocess
import termios
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone
from http.client import HTTPConnection
from itertools import pairwise

import pytest
from conftest import APP, ROOT, read_until_closed, wait_for
from fake_sysfs import FakeSysfs
from promtool import promtool

GPU_COLUMNS = ("power_instant_w", "power_avg_w", "temp_c")


def rows_of(text):
    rows = list(csv.DictReader(text.splitlines()))
    assert text.endswith("\n")
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def column(rows, name):
    return [float(row[name]) for row in rows if row[name]]


def pace(summary):
    samples, missed = re.search(
        r"([\d,]+) samples in .*, ([\d,]+) deadlines missed", summary
    ).groups()
    return int(samples.replace(",", "")), int(missed.replace(",", ""))


@contextmanager
def monitor(fake, *words, **options):
    with fake.start("monitor", *words, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def end(process, how=signal.SIGTERM):
    process.send_signal(how)
    summary = process.stderr.read()
    assert process.wait() == 0, summary
    return summary


def has_rows(path, count):
    return path.exists() and path.read_text().count("\n") > count


def test_eight_gpus_and_a_cpu(fake):
    env = {"FAKE_GPU_COUNT": "8", "FAKE_QUIRKS": "count-calls hbm 10-hz", "TZ": "XYZ-5"}
    before = datetime.now(timezone.utc)
    with FakeSysfs(fake.folder / "sys") as sysfs:
        sysfs.package(0, 100)
        result = fake.run("monitor", "-d", "2s", env=env)
    rows = rows_of(result.stdout)
    gpus = [f"gpu{gpu}_{name}" for gpu in range(8) for name in GPU_COLUMNS]
    assert list(rows[0])[:27] == ["timestamp", "elapsed_sec", *gpus, "gpu0_memory_power_w"]
    assert all(row[name] for row in rows for name in gpus)
    assert rows[0]["gpu7_temp_c"] == "52"
    watts = column(rows, "cpu0_power_w")
    assert sorted(watts)[len(watts) // 2] == pytest.approx(100, rel=0.5)

    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}", rows[0]["timestamp"])
    stamps = [datetime.fromisoformat(row["timestamp"] + "+05:00") for row in rows]
    assert before < stamps[-1] < datetime.now(timezone.utc)
    elapsed = column(rows, "elapsed_sec")
    assert [(stamp - stamps[0]).total_seconds() + elapsed[0] for stamp in stamps] == pytest.approx(
        elapsed, abs=0.002
    )

    samples, missed = pace(result.stderr)
    assert (samples, samples + missed) == (len(rows), 200)
    fields, temperature, counter = map(int, re.findall(r"\d+", result.stderr.split("calls:")[1]))
    assert 8 * samples <= temperature < 8 * 400
    assert (fields, counter) == (temperature + 8 * 5, 8 * 2)  # five fields are tried at the start
    changed_every_ms = re.search(r"\ngpu0 +14\d J .* (\S+) ms +(19|20)\.\d ms", result.stderr)[1]
    changes_s = [
        float(row["elapsed_sec"])
        for earlier, row in pairwise(rows)
        if row["gpu0_power_instant_w"] != earlier["gpu0_power_instant_w"]
    ]
    mean_interval_s = (changes_s[-1] - changes_s[0]) / (len(changes_s) - 1)
    assert float(changed_every_ms) / 1e3 == pytest.approx(mean_interval_s, rel=0.2)


def test_buffer_shows_what_polling_misses(fake):
    steps = "device 0 " + "sleep 190 launch k@500 1 40000 sync " * 5
    path = fake.folder / "p.csv"
    with monitor(fake, "-o", path, env={"FAKE_QUIRKS": "10-hz"}) as process:
        wait_for(path.exists)
        subprocess.run([APP, *steps.split()], env=fake.env, check=True)
        summary = end(process)
    rows = rows_of(path.read_text())
    times, watts = column(rows, "gpu0_buffered_sec"), column(rows, "gpu0_buffered_w")
    assert times == sorted(set(times))
    assert all(float(row["gpu0_buffered_sec"] or 0) <= float(row["elapsed_sec"]) for row in rows)
    assert len(set(watts)) > 1.5 * len(set(column(rows, "gpu0_power_instant_w")))
    peak, ramp = re.search(r"\ngpu0 .* (\d+) W +([\d.]+) kW/s", summary).groups()
    assert 500 < int(peak) < 625
    assert 8 < float(ramp) < 25


def test_fields_and_long_intervals(fake):
    rows = rows_of(fake.run("monitor", "-i", "300ms", "-d", "1.3s", "--fields", "all").stdout)
    last = rows[-1]
    names = (
        "memory_temp_c",
        "power_limit_w",
        "sm_clock_mhz",
        "memory_clock_mhz",
        "utilization_pct",
    )
    assert [float(last[f"gpu0_{name}"]) for name in names] == [61, 700, 1980, 2619, 87]
    assert float(last["gpu0_energy_j"]) == pytest.approx(70 * float(last["elapsed_sec"]), rel=0.3)
    assert (len(rows) <= 5, last["gpu0_buffered_peak_w"]) == (True, "70.000")


def test_outlives_a_lost_gpu(fake):
    path, lost = fake.folder / "p.csv", fake.folder / "lost"
    with monitor(fake, "-o", path, env={"FAKE_GPU_COUNT": "2", "FAKE_LOST": str(lost)}) as process:
        wait_for(lambda: has_rows(path, 5))
        lost.touch()
        wait_for(lambda: re.search(r"^([^,]*,){5},,,", path.read_text(), re.MULTILINE))
        summary = end(process)
    rows = rows_of(path.read_text())
    assert [rows[0][f"gpu1_{name}"] for name in GPU_COLUMNS] == ["70.000", "70.000", "52"]
    assert [rows[-1][f"gpu1_{name}"] for name in GPU_COLUMNS] == ["", "", ""]
    assert all(row["gpu0_power_instant_w"] == "70.000" for row in rows)
    assert "gpu1 failed" in summary


class TestEnding:
    @pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
    def test_signal_leaves_every_row(self, fake, how):
        path = fake.folder / "p.csv"
        with monitor(fake, "-o", path) as process:
            wait_for(lambda: has_rows(path, 1))  # so it flushes as it goes
            samples, _ = pace(end(process, how))
        assert len(rows_of(path.read_text())) == samples

    def test_closed_pipe(self, fake):
        with monitor(fake) as process:
            process.stdout.readline()
            process.stdout.close()
            assert "[total]" in process.stderr.read()
            assert process.wait() == 0

    def test_stalled_reader_does_not_outlast_a_signal(self, fake):
        with monitor(fake, "-i", "1ms", pipesize=4096) as process:
            process.stdout.buffer.raw.read(4096)
            time.sleep(1.2)
            assert pace(end(process))[0] > 0

    def test_full_disk_keeps_whole_rows(self, fake):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

        fake.run("monitor", "-d", "10ms")  # makes the fake's own file
        result = fake.run("monitor", "-o", "p.csv", preexec_fn=limit, status=1)
        assert "cannot write p.csv" in result.stderr
        assert len(rows_of((fake.folder / "p.csv").read_text())) > 10


class TestFiles:
    def test_earlier_file_is_kept(self, fake):
        (fake.folder / "p.csv").write_text("precious")
        assert "earlier file is now p-" in fake.run("monitor", "-d", "20ms", "-o", "p.csv").stderr
        assert [path.read_text() for path in fake.folder.glob("p-*.csv")] == ["precious"]

    @pytest.mark.parametrize("rotate", ["200ms", "1kB"])
    def test_rotation_loses_no_row(self, fake, rotate):
        summary = fake.run("monitor", "-d", "1s", "-o", "logs/", "--rotate", rotate).stderr
        paths = sorted((fake.folder / "logs").iterdir())
        assert re.fullmatch(r"ergtrace-.*-\d{8}-\d{6}\.csv", paths[0].name)
        times = [t for path in paths for t in column(rows_of(path.read_text()), "elapsed_sec")]
        assert (len(paths) > 1, len(times), times) == (True, pace(summary)[0], sorted(times))

    @pytest.mark.parametrize("suffix", ["csv", "erg"])
    def test_keep_removes_only_its_own(self, fake, suffix):
        theirs = fake.folder / f"p-20000101-000000.{suffix}"
        theirs.write_text("precious")
        fake.run("monitor", "-d", "1.2s", "-o", f"p.{suffix}", "--rotate", "200ms", "--keep", "2")
        paths = sorted(fake.folder.glob(f"p-*.{suffix}"))
        assert (len(paths), paths[0]) == (3, theirs)
        if suffix == "erg":
            assert fake.report(paths[1], "--by", "sensor")["gpu0"]["watts"] == pytest.approx(70)

    def test_recording(self, fake):
        fake.run("monitor", "-d", "1s", "-o", "m.erg")
        report = fake.report("m.erg", "--by", "sensor")
        row = report["gpu0"]
        assert (row["source"], row["calls"]) == ("buffered_mw", pytest.approx(50, abs=2))
        assert [row[key] for key in ("joules", "p99_watts", "peak_watts")] == pytest.approx(
            [70] * 3, rel=0.02
        )
        assert (row["ramp_watts_per_s"], row["throttled_seconds"]) == (0, 0)
        assert (report.data["complete"], report.notes) == (True, "")


class TestPrometheus:
    @pytest.fixture
    def server(self, fake):
        with FakeSysfs(fake.folder / "sys") as sysfs:
            sysfs.subzone(sysfs.package(0, 100), "core", 50)
            with monitor(fake, "--prometheus", "0", env={"FAKE_QUIRKS": "odd-name"}) as process:
                url = process.stderr.readline()
                process.port = int(re.search(r"http://127\.0\.0\.1:(\d+)/metrics", url)[1])
                yield process

    def get(self, server, path="/metrics"):
        connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
        connection.request("GET", path)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    def value(self, server, name, sensor=""):
        pattern = rf"^ergtrace_{name}{{.*{sensor}.*}} (\S+)$"
        return float(re.search(pattern, self.get(server)[1], re.MULTILINE)[1])

    def samples(self, server):
        counts = dict(re.findall(r"^ergtrace_(deadlines\w+){.*} (\d+)", self.get(server)[1], re.M))
        return int(counts["deadlines_total"]) - int(counts["deadlines_missed_total"])

    def test_metrics(self, fake, server):
        status, text = self.get(server)
        promtool("check", "metrics", stdin=text)
        labels = (
            f'host="{socket.gethostname()}",sensor="gpu0",'
            'uuid="GPU-a0000000-0000-0000-0000-0000000000ff",'
            'model="Fake GPU 0 \\"\\\\\\n\x1b[31m\\\\xff",scope="board",counted="true"'
        )
        values = {"power_watts": 70, "temperature_celsius": 52, "power_limit_watts": 700}
        for name, value in (values | {"throttled_seconds_total": 0}).items():
            assert f"ergtrace_{name}{{{labels}}} {value}.000\n" in text
        assert 'scope="core",counted="false"' in text
        assert (status, self.get(server, "/other")[0]) == (200, 404)
        before = self.value(server, "energy_joules_total", "cpu0")
        wait_for(lambda: self.value(server, "energy_joules_total", "cpu0") > before)
        taken = fake.run("monitor", "--prometheus", str(server.port), status=1)
        assert "cannot listen on 127.0.0.1" in taken.stderr
        end(server)
        assert server.stdout.read() == ""

    def test_a_sensor_that_starts_late_changes_no_label(self, fake):
        with FakeSysfs(fake.folder / "sys") as sysfs:
            sysfs.package(0, 100)
            psys, late = sysfs.zone("psys", 0), sysfs.package(1, 0)
            with monitor(fake, "-i", "100ms", "--prometheus", "0") as server:
                server.port = int(re.search(r":(\d+)/metrics", server.stderr.readline())[1])

                def labels():
                    pattern = r'^ergtrace_sensor_up{.*sensor="(\w+)".*counted="(\w+)"'
                    return dict(re.findall(pattern, self.get(server)[1], re.MULTILINE))

                before = labels()
                psys.watts, late.watts = 1500, 100
                wait_for(lambda: self.value(server, "sensor_counted", '"psys"') == 1)
                assert labels() == before
                end(server)
        assert before == {"gpu0": "true", "cpu0": "true", "cpu1": "true", "psys": "false"}

    def test_the_deployed_prometheus_scrapes_the_units_port(self):
        deploy = ROOT / "deploy"
        promtool("check", "config", deploy / "prometheus.yaml")
        unit = (deploy / "ergtrace-monitor.service").read_text()
        port = re.search(r"^ExecStart=.* --prometheus (\d+)$", unit, re.MULTILINE)[1]
        assert port != "9400"  # dcgm-exporter's
        assert f"- host.docker.internal:{port}\n" in (deploy / "prometheus.yaml").read_text()
        assert "./prometheus.yaml:" in (deploy / "compose.yaml").read_text()

    def test_stalled_clients_hold_up_nothing(self, server):
        with ExitStack() as clients:
            for request in [b"", b"GET /met", b"GET /metrics HTTP/1.1\r\n\r\n", b"x" * 9000] * 20:
                address = ("127.0.0.1", server.port)
                clients.enter_context(socket.create_connection(address)).sendall(request)
            before = self.samples(server)
            wait_for(lambda: self.samples(server) > before + 50)
            samples, _ = pace(end(server))
        assert samples > before + 50


@pytest.mark.parametrize(("lines", "width", "gpus"), [(24, 80, 1), (8, 60, 8)])
def test_live_view_fits_the_terminal(fake, lines, width, gpus):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", lines, width, 0, 0))
    env = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": "1", "FAKE_QUIRKS": "odd-name"}
    with monitor(fake, stdout=theirs, env=env | {"FAKE_GPU_COUNT": str(gpus)}) as process:
        os.close(theirs)
        drawn = b""
        while "▇".encode() not in drawn and "█".encode() not in drawn:
            drawn += os.read(ours, 65536)
        process.send_signal(signal.SIGINT)
        drawn += read_until_closed(ours)
        assert process.wait() == 0
    os.close(ours)
    frame = drawn.decode(errors="replace").split("\033[J")[-2]
    assert not re.search(r"\033\[\d+m", frame)
    frame = re.sub(r"\033\[\d*[AK]|\r", "", frame).splitlines()
    assert len(frame) < lines
    assert max(map(len, frame)) < width
    assert re.match(r"gpu0 +70\.0 W +52 C +[\d.]+ J", frame[1])
    assert frame[-1].startswith("total")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("-i 0", 2, "at least 100us"),
        ("-d 0", 2, "must be above 0"),
        ("--fields clock", 2, "did you mean 'clocks'"),
        ("--keep 3 -o x.csv", 2, "needs --rotate"),
        ("--rotate 1h", 2, "name one with -o"),
        ("--rotate 10M -o x.csv", 2, "like 100MB"),
        ("--prometheus 70000", 2, "has no port"),
        ("--sensors nvlm", 2, "unknown sensor"),
        ("--sensors powercap", 1, "no power sensor"),
        ("-o missing/x.csv", 1, "cannot create missing/x.csv"),
    ],
)
def test_mistakes(fake, words, status, message):
    result = fake.run("monitor", *words.split(), status=status)
    assert (result.stdout, message in result.stderr) == ("", True)
