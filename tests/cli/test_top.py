"""`ergtrace top`, in plain frames and on a terminal."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import termios
import unicodedata
from contextlib import contextmanager

import pytest
from conftest import Ergtrace, read_until_closed, wait_for
from generated import Recorder, write

ENTER_SCREEN, LEAVE_SCREEN = b"\033[?1049h", b"\033[?1049l"
DOWN, RIGHT, LEFT, END, BACK = "\033[B", "\033[C", "\033[D", "\033[F", "\x7f"
HOSTILE = "bad\033]0;title\007\033[2J\u009b1m\nname"
IDLE_W, STEP_S = 100, 0.9


def train(app, steps):
    """`gemm` runs in two regions. A step spends 290 J, of which 10 J while the GPU waits."""
    for _ in range(steps):
        with app.region("step"):
            with app.region("forward"):
                app.launch("gemm", 0.2, 400)
            with app.region("backward"):
                app.launch("gemm", 0.4, 400)
            app.sleep(0.1)
            app.launch("update", 0.2, 200)
            app.work(10, "samples")


@pytest.fixture(scope="module")
def erg(tmp_path_factory):
    """A run of 24 s: 12 s of serving, and then training."""
    erg, node = Ergtrace(tmp_path_factory.mktemp("top")), Recorder()
    app = node.process(node.gpu(0, IDLE_W))
    app.sleep(1)
    for i in range(10):
        app.request_begin(f"r{i}", "acme" if i < 7 else "globex")
        with app.region("decode"):
            app.serve(f"r{i}", 5, 100)
            app.launch("attention", 0.5, 300)
        app.request_end(f"r{i}", 100, 5)
        app.sleep(0.5)
    app.sleep(1)
    train(app, 12)
    app.sleep(1.2)
    write(erg, node)
    return erg


def lines_of(erg, *words):
    text = erg.run("top", "--format", "jsonl", *words).stdout
    return [
        {key: value.rstrip() if isinstance(value, str) else value for key, value in line.items()}
        for line in map(json.loads, text.splitlines())
    ]


def joules_of(rows):
    return {row["name"]: row["joules"] for row in rows}


@pytest.mark.parametrize(
    ("words", "same"),
    [
        ("--last 16s", "--last 16s"),
        ("--last 8s --until 15s", "--since 7s --until 15s"),
        ("--last all", ""),
    ],
)
def test_rows_are_those_of_report(erg, words, same):
    views = {"kernel": "kernels", "region": "regions", "process": "processes"}
    views |= {"request": "requests", "tenant": "tenants"}
    lines = lines_of(erg, "--by", ",".join(views), *words.split())
    for view, table in views.items():
        report = json.loads(erg.run("report", "--format=json", "--by", view, *same.split()).stdout)
        expected = [row for row in report[table] if not row.get("depth")]
        rows = [line for line in lines if line["view"] == view]
        assert joules_of(rows) == pytest.approx(joules_of(expected))
        lows = {row["name"]: row["joules_low"] for row in rows if row["joules_low_known"]}
        assert lows == pytest.approx(
            {
                row["name"]: row["joules_low"]
                for row in expected
                if row.get("joules_low") is not None
            }
        )
        assert sum(row["watts"] for row in rows) == pytest.approx(
            report["joules"] / report["seconds"]
        )


def test_a_region_opens_into_its_children_and_kernels(erg):
    words = ("--last", "all", "--by", "region", "--into", "step")
    parts = {"forward": 80, "backward": 160, "update": 40, "[between launches]": 10}
    kernels = {"gemm": 240, "update": 40, "[between launches]": 10}
    step_j = erg.report("--by", "region")["step"]["joules"]  # which also fills the cache
    for more, each_j in [((), parts), (("--all-kernels",), kernels)]:
        found = joules_of(lines_of(erg, *words, *more))
        assert found == pytest.approx({name: 12 * j for name, j in each_j.items()}, rel=0.03)
        assert sum(found.values()) == pytest.approx(step_j)
    (gemm,) = (row for row in lines_of(erg, *words, "--into", "forward") if row["name"] == "gemm")
    assert gemm["calls"] == 12
    assert gemm["joules_low"] <= 12 * 80 <= gemm["joules_high"]


def test_a_tenant_opens_into_its_requests(erg):
    tenants = joules_of(lines_of(erg, "--last", "all", "--by", "tenant"))
    requests = joules_of(lines_of(erg, "--last", "all", "--by", "tenant", "--into", "globex"))
    assert sorted(requests) == ["r7", "r8", "r9"]
    assert sum(requests.values()) == pytest.approx(tenants["globex"])


def test_several_recordings_are_jobs_that_open_into_their_kernels(tmp_path):
    erg, jobs = Ergtrace(tmp_path), {"hot.erg": (0.5, 500), "light.erg": (2, 200)}
    for name, (start_s, _) in jobs.items():
        node = Recorder(seconds=4, command=name)
        gpu = node.gpu(0, IDLE_W)
        for from_s, watts in jobs.values():
            gpu.load(from_s, from_s + 1, watts)
        app = node.process(gpu)
        app.sleep(start_s)
        app.launch("gemm", 0.75)
        app.launch(f"only_{name}", 0.25)
        write(erg, node, name=name)
    report = json.loads(erg.run("report", "--by=job", "--format=json", *jobs).stdout)
    assert joules_of(lines_of(erg, *jobs)) == pytest.approx(joules_of(report["jobs"]))
    assert joules_of(lines_of(erg, *jobs, "--into", "light.erg")) == pytest.approx(
        {"gemm": 150, "only_light.erg": 50}, rel=0.03
    )
    with top(erg, *jobs) as terminal:
        assert terminal.press("", r"^>\+hot.erg .* 400 J").startswith("2 jobs")
        terminal.press("1", r"^> gemm +hot.erg[\s\S]*^  gemm +light.erg")
    with top(erg, "hot.erg") as terminal:
        terminal.press("7", r"\+hot.erg")


def test_joules_per_unit_allow_for_instances_that_the_window_cuts(erg):
    rows = [
        lines_of(erg, "--by", "work", "--last", f"{steps * STEP_S}s", "--until", until)[0]
        for steps, until in [(4.5, "20.05s"), (4.5, "20.15s"), (2.1, "19.25s")]
    ]
    errors = [abs(row["joules_per_unit"] - 29) for row in rows]
    assert max(errors) > 0.1 * 29
    for row, error in zip(rows, errors, strict=True):
        assert error <= row["joules_per_unit_margin"]
    (row,) = lines_of(erg, "--by", "work", "--last", "0.5s", "--until", "20.15s")
    assert row["remark"] == "(few instances)"
    assert not row["joules_per_unit_margin_known"]


def test_plain_frame_sorts_and_sums_the_rest(erg):
    text = erg.run("top", "--last", "all", "--rows", "2", "--sort", "name", "-n", "3").stdout
    assert "\033" not in text
    assert text.count("ended after 24.0 s") == 1  # nothing changes, so one frame is enough
    assert [row.split("  ")[0] for row in text.split("\n\n")[1].splitlines()] == [
        "kernel",
        "[idle with context]",
        "attention",
        "(2 more)",
    ]
    rows = lines_of(erg, "--last", "all", "--rows", "1")
    assert [row["name"] for row in rows] == ["gemm", "(others)"]
    assert sum(row["share"] for row in rows) == pytest.approx(1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--by kernel,regoin", "did you mean 'region'"),
        ("--sort joules", "energy"),
        ("--last 0", "above 0"),
        ("-i 1ms", "at least 100ms"),
        ("--into step", "--by region"),
        ("--by region --all-kernels", "--into"),
    ],
)
def test_bad_options(erg, words, message):
    assert message in erg.run("top", *words.split(), status=2).stderr


def test_without_a_recording_it_says_how_to_start_one(tmp_path):
    message = Ergtrace(tmp_path).run("top", status=1).stderr
    assert "ergtrace record" in message
    assert "ergtrace monitor" in message


def cells(text):
    return sum(1 + (unicodedata.east_asian_width(character) == "W") for character in text)


class Terminal:
    def __init__(self, ours, theirs):
        self.ours, self.theirs, self.drawn = ours, theirs, b""
        self.modes = termios.tcgetattr(theirs)
        self.process = None

    def resize(self, lines, width):
        fcntl.ioctl(self.theirs, termios.TIOCSWINSZ, struct.pack("4H", lines, width, 0, 0))
        if self.process:
            self.process.send_signal(signal.SIGWINCH)

    def read(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.drawn += os.read(self.ours, 65536)
        return self.drawn

    def frame(self):
        """The text of the latest whole frame."""
        frame = self.read().rpartition(b"\033[J")[0].rpartition(b"\033[H")[2].decode()
        return re.sub(r"\033\[[\d;]*[mK]|\r", "", frame)

    def press(self, keys, pattern):
        """Types the keys, and returns the first frame that has the pattern."""
        os.write(self.ours, keys.encode())
        frames = []
        wait_for(lambda: frames.append(self.frame()) or re.search(pattern, frames[-1], re.M))
        return frames[-1]

    def is_restored(self):
        left = self.read().rfind(LEAVE_SCREEN) > self.drawn.rfind(ENTER_SCREEN) >= 0
        return left and termios.tcgetattr(self.theirs) == self.modes

    def status_at_end(self):
        wait_for(lambda: self.read() and self.process.poll() is not None)
        wait_for(self.is_restored)
        return self.process.returncode


@contextmanager
def top(erg, *words, lines=24, width=80, **env):
    terminal = Terminal(*pty.openpty())
    terminal.resize(lines, width)
    env = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""} | env
    ends = {"stdin": terminal.theirs, "stdout": terminal.theirs}
    # In a group of its own, since an orphaned one ignores Ctrl-Z.
    with erg.start("top", *words, env=env, preexec_fn=os.setpgrp, **ends) as terminal.process:
        try:
            yield terminal
        finally:
            terminal.process.kill()
    os.close(terminal.theirs)
    read_until_closed(terminal.ours)
    os.close(terminal.ours)


def test_keys_open_rows_sort_and_move_in_time(erg):
    with top(erg) as terminal:
        frame = terminal.press("", r"^> gemm .* \+- ")
        assert re.search(r"10\.0 s +14\.0 s to 24\.0 s", frame)
        assert "█" in frame
        assert re.search(r"└─+━+ 24\.0 s", frame)
        terminal.press("r", r"^> (update|\[idle)")
        terminal.press("r2\r", r"^in step .*\n.*\n>\+backward .*\n \+forward")
        terminal.press(DOWN + "\r", r"^in step > forward .*\n.*\n> gemm")
        terminal.press(BACK, r"^>\+forward")  # the cursor is where it was
        terminal.press("a", r"^> gemm .*\n  update")
        terminal.press(LEFT * 2, r"4\.0 s to 14\.0 s")
        assert "it did not run" in terminal.press("b", r" 0\.0 s to 10\.0 s")
        terminal.press(RIGHT + "-", r"10\.0 s to 15\.0 s")
        terminal.press("w5", r"0\.0 s to 24\.0 s[\s\S]*acme[\s\S]*globex")
        assert "acme" not in terminal.press("/GLO\r\r", r"^in globex[\s\S]*r7")
        terminal.press("1SS" + END, r"▼calls[\s\S]*^> \[idle")
        terminal.press("?", "choose what is listed")
        terminal.press("q", "")
        assert terminal.status_at_end() == 0


def test_graph_shows_the_measured_power(tmp_path):
    erg, node = Ergtrace(tmp_path), Recorder(seconds=10)
    node.gpu(0, 100).load(5, 10, 390)
    node.package(0, 60)  # a counter of joules, where the GPU has readings of watts
    write(erg, node)
    with top(erg) as terminal:
        frame = terminal.press("", "└")
    top_w = int(re.search(r"(\d+) W │", frame)[1])
    levels = re.findall("│([ ▁-█]{40,})", frame)
    for bar, watts in [(5, 160), (40, 450)]:
        eighths = sum(" ▁▂▃▄▅▆▇█".index(level[bar]) for level in levels)
        assert eighths == round(8 * len(levels) * watts / top_w)


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_names_stay_text_and_frames_fit(tmp_path, locale):
    erg, node = Ergtrace(tmp_path), Recorder(command=HOSTILE, host=HOSTILE)
    app = node.process(node.gpu(0, IDLE_W, model=HOSTILE), name=HOSTILE)
    with app.region(HOSTILE):
        app.launch("日本語" * 30, 1, 400)
        app.launch(HOSTILE, 1, 300)
        app.work(1, HOSTILE)
    write(erg, node)
    with top(erg, NO_COLOR="1", LC_ALL=locale) as terminal:
        for keys, pattern in [("", "watts"), ("3", "each"), ("6", "pid"), ("2\r", "^in bad")]:
            assert "bad\\x1b]" in terminal.press(keys, pattern)
        for lines, width in [(50, 200), (19, 50), (9, 24), (2, 5), (23, 80)]:
            terminal.resize(lines, width)
            frame = terminal.press("", rf"\A(.*\n){{{lines - 1}}}.*\Z")
            assert max(map(cells, frame.split("\n"))) < width
        drawn = terminal.read()
    ours = rb"\033\[(\?\d+[hl]|[HJK])|\r\n"
    assert not re.search("[\0-\x1f\x7f-\x9f]", re.sub(ours, b"", drawn).decode(errors="ignore"))
    assert drawn.isascii() == (locale == "C")
    for format_name in ("table", "jsonl"):
        text = erg.run("top", "--by", "kernel,work,process", "--format", format_name).stdout
        assert not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f]", text)


@pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGUSR1, -signal.SIGUSR1)],
)
def test_terminal_is_restored_when_suspended_and_killed(erg, number, status):
    with top(erg) as terminal:
        terminal.press("", "gemm")
        assert not terminal.is_restored()
        terminal.process.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(terminal.process.pid, os.WUNTRACED)[1])
        wait_for(terminal.is_restored)
        terminal.process.send_signal(signal.SIGCONT)
        wait_for(lambda: terminal.read().count(ENTER_SCREEN) == 2)
        terminal.press("2", "step")
        terminal.process.send_signal(number)
        assert terminal.status_at_end() == status


def test_keys_answer_during_a_fit(tmp_path):
    erg, node = Ergtrace(tmp_path), Recorder(seconds=1)
    node.gpu()
    write(erg, node)
    cache = tmp_path / "ergtrace.erg/fit.cache"
    cache.unlink(missing_ok=True)
    os.mkfifo(cache)  # reading it takes for ever
    with top(erg) as terminal:
        assert "fitting" in terminal.press("?", "choose what is listed")
        terminal.press("q", "")
        assert terminal.status_at_end() == 0


def test_follows_a_running_recording_until_it_is_killed(fake):
    steps = "device 0 launch first@300 10000 20 sync wait launch second@300 10000 20 sync wait"
    with fake.start_recording(steps, start_new_session=True) as recorder:
        try:
            wait_for(lambda: any((fake.folder / "ergtrace.erg").glob("*.ergs")))
            words = ("--last", "all", "-i", "100ms")
            with top(fake, *words) as terminal, fake.start("top", *words) as plain:
                frame = terminal.press("", r"running for .* figures \d+ s old[\s\S]*first@300")
                assert "incomplete" not in frame
                paused = terminal.press(" ", "PAUSED").split("\n")[1]
                recorder.stdin.write("\n")
                recorder.stdin.flush()
                assert any("second@300" in line for line in plain.stdout)
                assert terminal.frame().split("\n")[1] == paused
                terminal.press(" ", "second@300")
                os.killpg(recorder.pid, signal.SIGKILL)
                terminal.press("", r"killed after .*\n.*\(incomplete\)")
                assert "killed after" in plain.stdout.read()
                assert plain.wait() == 0
        finally:
            recorder.kill()
