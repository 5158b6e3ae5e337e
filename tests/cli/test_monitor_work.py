"""`monitor --work-from`, on fake GPUs. tests/unit/test_tokens.c checks the model and the sums."""

import csv
import json
import os
import pty
import re
import signal
import socket
import ssl
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection

import llm_server
import pytest
from conftest import ROOT, read_until_closed, wait_for
from fake_sysfs import FakeSysfs
from generated import Recorder, write
from llm_servers import HANG, llama_server, scripted, sglang, tgi, vllm
from promtool import promtool

KEY = "ERGTRACE_WORK_API_KEY"


class Run:
    def __init__(self, folder, process):
        self.folder, self.process = folder, process

    def rows(self):
        path = self.folder / "p.csv"
        text = path.read_text() if path.exists() else ""
        return list(csv.DictReader(text.splitlines()[: text.count("\n")]))

    def wait_for_row(self, condition):
        def reached():
            assert self.process.poll() is None, self.process.stderr.read()
            return any(map(condition, self.rows()[-1:]))

        wait_for(reached)

    def wait_for_output(self, tokens):
        self.wait_for_row(lambda row: row["output_tokens"] == str(tokens))

    def wait_for_sensors(self):
        self.wait_for_row(
            lambda row: all(
                float(row[key] or 0) > 0 for key in row if re.match(r".pu\d_energy", key)
            )
        )

    def end(self):
        self.process.terminate()
        self.text = " ".join(self.process.stderr.read().split())
        assert self.process.wait() == 0, self.text
        self.json = json.loads((self.folder / "s.json").read_text())
        self.work, self.serving = self.json["work"], self.json["serving"]
        keys = ("input_tokens", "output_tokens", "successful_queries")
        self.counts = tuple(self.serving[key] for key in keys)
        self.codes = {note["code"] for note in self.json["notes"] if "work" in note["code"]}
        self.codes.discard("work_uncounted")  # on a loaded machine, the last scrape may be late
        self.codes.discard("work_gpu_unused")  # the fake GPUs idle, which a slow run can notice
        parts_j = self.serving["joules"] + self.work["uncounted_joules"]
        assert parts_j == pytest.approx(self.json["joules"])
        return self


@contextmanager
def following(fake, url, *words, **options):
    words = ("--work-from", url, "--work-interval=50ms", "-o", "p.csv", "--json=s.json", *words)
    with fake.start("monitor", "-i50ms", *words, **options) as process:
        try:
            yield Run(fake.folder, process)
        finally:
            process.kill()


def follow(fake, pages, output_tokens, *words, **options):
    """The first page is held until every sensor has energy, so that no span of work lacks it."""
    with (
        scripted(pages[0]) as server,
        following(fake, server.address, "--fields=energy", *words, **options) as run,
    ):
        run.wait_for_sensors()
        server.play(pages)
        wait_for(lambda: server.played.is_set() or run.process.poll())
        run.wait_for_output(output_tokens)
        return run.end()


def refusal(fake, url, *words, status=1, **options):
    result = fake.run("monitor", "-d10ms", "--work-from", url, *words, status=status, **options)
    return result.stderr


class TestRealLlamaCpp:
    def test_counts_equal_those_of_the_responses(self, fake):
        prompts = [[1, *range(4 + i, 12 + 3 * i)] for i in range(6)]
        with llama_server(fake.folder, "--metrics", "--api-key", "sesame") as llama:
            llama.complete([1, 29, 28], 9, "sesame")  # before the monitor, so it must not count
            assert KEY in refusal(fake, llama.address)
            with following(fake, f"http://{llama.address}/v1", env={KEY: "sesame"}) as run:
                run.wait_for_row(lambda row: float(row["work_energy_j"] or 0) > 0)
                with ThreadPoolExecutor(3) as clients:
                    answers = list(
                        clients.map(lambda p: llama.complete(p, 2 * len(p), "sesame"), prompts * 2)
                    )
                output = sum(answer["tokens_predicted"] for answer in answers)
                run.wait_for_output(output)
                run.end()
        computed = sum(answer["timings"]["prompt_n"] for answer in answers)  # not from the cache
        assert output == 4 * sum(map(len, prompts))
        assert (run.work["server"], *run.counts) == ("llama.cpp", computed, output, None)
        assert run.serving["joules_per_output_token"] == pytest.approx(
            run.serving["joules"] / output
        )
        assert run.work["cached_input"] == "left out"
        assert "from llama.cpp's cache are left out" in run.text
        assert 0 < run.work["idle_share"] < 1
        assert not run.codes

    @pytest.mark.unsanitized
    def test_metrics_that_are_off_name_the_flag(self, fake):
        with llama_server(fake.folder) as llama:
            assert "start llama-server with --metrics" in refusal(fake, llama.address)


def test_vllm_with_two_engines_two_gpus_and_a_cpu(fake):
    pages = [vllm((900, 90, 9), (0, 0, 0)), vllm((1000, 95, 9), (50, 1, 0), running=1)]
    pages += [vllm((1000, 190, 10), (300, 100, 3)) * 2]  # every series twice
    with FakeSysfs(fake.folder / "sys") as sysfs:
        sysfs.package(0, 100)
        run = follow(fake, pages, 200, env={"FAKE_GPU_COUNT": "2"})
    assert run.counts == (400, 200, 4)
    work, serving = run.work, run.serving
    gpu_j = serving["total_gpu_energy_j"]
    read_j = sum(row["joules"] for row in run.json["sensors"] if row["name"] in ("gpu0", "gpu1"))
    assert read_j - work["uncounted_joules"] - 1e-3 <= gpu_j <= read_j + 1e-3
    assert serving["avg_total_gpu_power_w"] == pytest.approx(gpu_j / serving["seconds"])
    assert serving["avg_power_w"] == pytest.approx(serving["avg_total_gpu_power_w"] / 2)
    assert serving["joules"] > gpu_j
    counts = {"input_token": 400, "output_token": 200, "total_token": 600, "successful_query": 4}
    for name, count in counts.items():
        assert serving[f"joules_per_{name}"] == pytest.approx(gpu_j / count)
    assert work["model"] is None
    assert not run.codes
    for words in (
        "energy of gpu0, gpu1, cpu0",
        "GPUs alone",
        "Do not add them",
        "from vLLM's cache are included",
        "No split between",
    ):
        assert words in run.text
    assert list(run.rows()[0])[-3:] == ["input_tokens", "output_tokens", "work_energy_j"]


@pytest.mark.parametrize(
    ("name", "pages"),
    [
        ("SGLang", [sglang(), sglang(running=2, steps=9), sglang(30, 50, 2, steps=50)]),
        ("TGI", ["", tgi(30, running=2), tgi(30, 50, 2)]),
    ],
)
def test_counters_that_appear_with_the_first_request(fake, name, pages):
    run = follow(fake, pages, 50)
    assert (run.work["server"], *run.counts) == (name, 30, 50, 2)
    assert not run.codes


def test_cost_per_million_tokens_has_the_keys_of_a_report(fake):
    run = follow(fake, [vllm((0, 0, 0)), vllm((40, 10, 1))], 10, "--price=0.3EUR", "--pue=1.5")
    cost = run.json["cost"]
    assert cost["cost"] == pytest.approx(run.json["joules"] / 3.6e6 * 1.5 * 0.3)
    for kind, tokens in (("output", 10), ("input", 40)):
        expected = run.serving["joules"] / tokens / 3.6 * 1.5 * 0.3
        assert run.serving[f"cost_per_million_{kind}_tokens"] == pytest.approx(expected)
    assert "CPU" in cost["not_measured"]
    assert re.search("per million output tokens: .*EUR.* same energy.* not measured", run.text)

    node = Recorder()
    llm_server.run(node.process(node.gpu()), [llm_server.Request("r", 16, 40)])
    report = fake.report(write(fake, node), "--price=0.3EUR").data
    assert set(run.serving) <= set(report["serving"])
    assert set(cost) <= set(report["cost"])


def test_json_and_cost_without_a_server(fake):
    result = fake.run("monitor", "-d300ms", "--json=-", env={"ERGTRACE_CARBON": "400"})
    summary = json.loads(result.stdout)
    assert summary["cost"]["co2_grams"] == pytest.approx(summary["joules"] / 3.6e6 * 400)
    assert "work" not in summary
    assert "per million" not in result.stderr


def test_requests_that_outlast_the_run_are_noted(fake):
    run = follow(fake, [tgi(9, running=1), tgi(50, 70, 10, running=4)], 70)
    assert run.codes == {"work_requests_cut"}
    assert "1 were running where the count began and 4 where it ended" in run.text
    assert "about 40%" in run.text


def test_outages_and_restarts_are_left_out(fake):
    pages = [vllm((0, 100, 0), (0, 100, 0)), vllm((0, 101, 0), (0, 100, 0))]
    pages += [503, vllm((0, 500, 0), (0, 100, 0)), vllm((0, 502, 0), (0, 100, 0))]
    pages += [vllm((0, 900, 0), (0, 3, 0)), vllm((0, 900, 0), (0, 7, 0))]  # the sum did not fall
    pages += [vllm((0, 900, 0)), vllm((0, 900, 0), (0, 60, 0))]
    pages += [vllm((0, tokens, 0), (0, 99, 0), started=1.8e9) for tokens in (950, 958)]
    run = follow(fake, pages, 1 + 2 + 4 + 8)
    assert (run.work["failed_scrapes"], run.work["restarts"]) == (1, 2)
    assert run.work["uncounted_seconds"] > 0
    assert run.serving["joules_per_output_token"] == pytest.approx(run.serving["joules"] / 15)
    assert re.search("figures per token leave out .* HTTP status 503.* restarts: 2", run.text)


def test_replicas_behind_one_address_give_no_figure(fake):
    run = follow(fake, [vllm((5, 5, 5)), vllm((900, 900, 9))] * 4, "")
    assert run.serving["joules_per_output_token"] is None
    assert "work_servers_mixed" in run.codes


def test_a_hanging_server_stalls_neither_the_rows_nor_the_end(fake):
    pages = (vllm((0, 0, 0)), vllm((0, 0, 0)), vllm((4, 8, 1)), HANG)
    with scripted(*pages) as server, following(fake, server.address) as run:
        run.wait_for_output(8)
        rows = len(run.rows())
        wait_for(lambda: len(run.rows()) > rows + 5)
        run.end()
    assert run.counts == (4, 8, 1)
    assert run.work["uncounted_seconds"] > 0


def test_a_server_that_is_loading_is_awaited(fake):
    run = follow(fake, [503, vllm((70, 70, 7)), vllm((71, 73, 8))], 3)
    assert run.counts == (1, 3, 1)
    assert re.search("503; will keep trying.* counting the tokens of vLLM", run.text)
    assert run.rows()[0]["output_tokens"] == ""


def test_a_server_that_never_answers_is_a_failure(fake):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "was never read" in refusal(fake, f"127.0.0.1:{closed.getsockname()[1]}")


def test_named_metrics(fake):
    page = 'tokens{{phase="decode",x="1"}} {0} 1700000000\r\ntokens{{phase="prefill"}} {1}\r\n'
    words = ('--work-metric=output=tokens{phase="decode"}',)
    run = follow(fake, [page.format(1, 1), page.format(8, 500)], 7, *words)
    assert run.counts == (None, 7, None)
    assert run.work["idle_share"] is None
    assert "busy or idle" in run.text


def test_prometheus_and_the_live_view(fake):
    ours, theirs = pty.openpty()
    with scripted(vllm((0, 0, 0)), vllm((0, 0, 0)), vllm((40, 10, 1))) as server:
        options = {"stdout": theirs, "env": {"TERM": "xterm"}}
        with following(fake, server.address, "--prometheus=0", **options) as run:
            os.close(theirs)
            address = re.search(r"http://(\S+)/metrics", run.process.stderr.readline())[1]
            drawn = b""
            while not re.search(
                rb"40 input and 10 output tokens.*\n.*J per output token, or", drawn
            ):
                drawn += os.read(ours, 65536)
            with ThreadPoolExecutor() as threads:
                threads.submit(read_until_closed, ours)
                try:
                    connection = HTTPConnection(address)
                    connection.request("GET", "/metrics")
                    text = connection.getresponse().read().decode()
                finally:
                    run.process.send_signal(signal.SIGINT)
    os.close(ours)
    promtool("check", "metrics", stdin=text)
    values = {k: float(v) for k, v in re.findall(r"^ergtrace_work_(\w+){.*} (\S+)$", text, re.M)}
    assert [values[key] for key in ("up", "input_tokens_total", "output_tokens_total")] == [
        1,
        40,
        10,
    ]
    joules = values["energy_joules_total"]
    assert values["joules_per_output_token"] == pytest.approx(joules / 10, abs=1e-3)
    assert values["idle_energy_joules_total"] <= joules
    dashboard = (ROOT / "deploy/grafana/dashboards/monitor.json").read_text()
    assert set(re.findall(r"ergtrace_work_(\w+)", dashboard)) <= set(values)


class TestConnection:
    def test_credentials_are_sent_but_never_shown(self, fake):
        with scripted(vllm((0, 0, 0)), 401) as server:
            url = f"http://alice:sesame@{server.address}/?token=sesame"
            result = fake.run("monitor", "-d200ms", "--work-from", url, "-ox.erg", "--json=-")
            shown = (
                result.stdout
                + result.stderr
                + refusal(fake, url)
                + fake.run("dump", "x.erg").stdout
            )
        path, headers = server.requests[0]
        assert path == "/metrics?token=sesame"
        assert headers["Authorization"] == "Basic " + b64encode(b"alice:sesame").decode()
        assert json.loads(result.stdout)["work"]["url"] == f"http://{server.address}/metrics"
        shown += refusal(fake, f"alice:1/sesame@{server.address}", status=2)
        assert not re.search("alice|sesame", shown)

    def test_only_other_hosts_are_reached_through_a_proxy(self, fake):
        with scripted(vllm((0, 0, 0))) as server, scripted(tgi(1)) as proxy:
            env = {"http_proxy": f"http://{proxy.address}", "no_proxy": "", "NO_PROXY": ""}
            for host in ("127.0.0.1", "localhost"):
                assert "vLLM at" in refusal(fake, f"{host}:{server.server_port}", status=0, env=env)
            assert not proxy.requests
            assert "this host's alone" in refusal(fake, "llm.invalid", status=0, env=env)
            assert proxy.requests[0][0] == "http://llm.invalid/metrics"

    def test_https_checks_the_certificate(self, fake):
        words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
        words += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(["openssl", *words.split()], cwd=fake.folder, check=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(fake.folder / "cert", fake.folder / "key")
        with scripted(vllm((0, 0, 0)), tls=tls) as server:
            url = f"https://{server.address}"
            assert "set CURL_CA_BUNDLE" in refusal(fake, url)
            assert "vLLM at" in refusal(fake, url, status=0, env={"CURL_CA_BUNDLE": "cert"})


REFUSED = {
    "missing": (404, "", "--enable-metrics"),
    "redirect": (307, "", "redirects are not followed"),
    "unknown": ("python_info 1\n", "", "llamacpp:tokens_predicted_total (llama.cpp)"),
    "html": ("<html>{", "", "--work-metric output=NAME"),
    "two servers": (vllm((1, 1, 1)) + tgi(1), "", "both vLLM and TGI"),
    "misspelt": ("tokens 1\n", "--work-metric=output=token", "has no series token;"),
    "no count": ("vllm:prompt_tokens_total NaN\n", "", "which is no count"),
    "huge": ("#" * (17 << 20), "", "limit of 16 MiB"),
    "many series": (
        "".join(f'a{{i="{i}"}} 1\n' for i in range(10001)),
        "--work-metric=output=a",
        "limit of 10000",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_useless_page_is_refused_before_anything_is_written(fake, case):
    page, words, message = REFUSED[case]
    with scripted(page) as server:
        assert message in refusal(fake, server.address, "-op.csv", *words.split())
    assert not (fake.folder / "p.csv").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--work-from=file:///x", "http or https"),
        ("--work-from=http://", "no host"),
        ("--work-interval=1s", "need --work-from"),
        ("--work-from=SERVER --work-from=SERVER", "takes one server"),
        ("--work-from=SERVER --work-interval=1ms", "at least 50ms"),
        ("--work-from=SERVER --work-metric=outpt=a", "did you mean 'output'"),
        ("--work-from=SERVER --work-metric=output=a{b=1}", "KIND=NAME"),
        ("--work-from=SERVER --work-metric=input=a", "output tokens too"),
        ("--price=cheap", "--price"),
        ("--json=- -o-", "the same place"),
    ],
)
def test_bad_options(fake, words, message):
    with scripted("") as server:
        words = words.replace("SERVER", server.address).split()
        assert message in fake.run("monitor", "-d10ms", *words, status=2).stderr
