"""SQLite and PostgreSQL, read back by their own clients; and deploy/, without Docker."""

import csv
import json
import re
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from itertools import pairwise

import logs
import pytest
import yaml
from conftest import BUILD, ROOT, Ergtrace
from postgres import UNPACKED_LIBRARIES, running_server
from promtool import promtool

DEPLOY = ROOT / "deploy"
HOSTILE = [
    "'; DROP TABLE runs; --",
    "</script><img onerror=x>",
    "=cmd()",
    "a\tb\nc\\N\\",
    "\\.",
    "λ",
]


@pytest.fixture(scope="module")
def server():
    with running_server() as server:
        yield server


def prepare(erg):
    """a.erg and b.erg: a kernel in a region on one of two GPUs; b's GPU draws 10 W more."""
    erg.env = {k: v for k, v in erg.env.items() if not k.startswith("PG")}
    if UNPACKED_LIBRARIES:
        erg.env["LD_LIBRARY_PATH"] = UNPACKED_LIBRARIES
    (erg.folder / "power.csv").write_text(logs.nvidia_smi(gpus=2))
    for device, name in enumerate("ab"):
        (erg.folder / "t.json").write_text(logs.kineto(device))
        erg.run("import", "t.json", "power.csv", "-o", f"{name}.erg")
    return erg


class Sqlite:
    def __init__(self, erg):
        self.erg, self.path = erg, erg.folder / "runs.sqlite"
        self.flags = ["--to", "sqlite", "-o", self.path]

    def query(self, sql):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(sql)]

    def execute(self, sql):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(sql)


class Postgres:
    def __init__(self, erg, server):
        self.erg, self.server, self.address = erg, server, server.create_database()
        self.flags = ["--to", "postgres", "-o", self.address]

    def query(self, sql):
        return self.server.query(self.address, sql)

    def execute(self, sql):
        self.server.psql(self.address, f"SET search_path = ergtrace; {sql}")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, erg):
    prepare(erg)
    if request.param == "sqlite":
        return Sqlite(erg)
    return Postgres(erg, request.getfixturevalue("server"))


def load(database, *words, status=0):
    return database.erg.run("export", *words, *database.flags, status=status).stderr


def contents(database):
    tables = ("runs", "kernels", "sensors", "regions", "power", "samples", "launches", "visits")
    return {table: database.query(f"SELECT * FROM {table}") for table in tables}


def near(row):
    return {k: pytest.approx(v, rel=1e-7) if isinstance(v, float) else v for k, v in row.items()}


def test_tables_equal_the_reports(database):
    erg = database.erg
    shutil.copytree(ROOT / "examples/heat-h100.erg", erg.folder / "heat.erg")
    load(database, "heat.erg", "a.erg")
    views = {"kernel": "kernels", "sensor": "sensors", "process": "processes", "region": "regions"}
    for run, name in enumerate(["heat", "a"], 1):
        for view, table in views.items():
            data = json.loads(
                erg.run("report", f"{name}.erg", "--by", view, "--format=json").stdout
            )
            rows = database.query(f"SELECT * FROM {table} WHERE run_id = {run} ORDER BY ordinal")
            assert rows == [
                near(row) | {"run_id": run, "ordinal": i} for i, row in enumerate(data[table], 1)
            ]
        (row,) = database.query(f"SELECT name, joules FROM runs WHERE run_id = {run}")
        assert row == near({"name": name, "joules": float(data["joules"])})

    power = database.query("SELECT t_s, watts FROM power WHERE run_id = 1 ORDER BY t_s")
    joules = sum((b["t_s"] - a["t_s"]) * (a["watts"] + b["watts"]) / 2 for a, b in pairwise(power))
    assert joules == pytest.approx(erg.report("heat.erg").data["joules"], rel=0.002)
    for row in database.query(
        "SELECT min(calls) AS calls, count(*) AS launches, min(k.seconds) AS seconds, "
        "sum(end_s - start_s) AS summed FROM launches AS l JOIN kernels AS k "
        "ON k.run_id = l.run_id AND k.ordinal = l.kernel GROUP BY k.run_id, k.ordinal"
    ):
        assert (row["launches"], row["summed"]) == pytest.approx((row["calls"], row["seconds"]))
    assert len(database.query("SELECT DISTINCT run_id, kernel FROM launches")) > 5


def test_loading_twice_changes_nothing(database):
    load(database, "a.erg")
    before = contents(database)
    assert "a.erg is there already, as run 1" in load(database, "a.erg", "a.erg")
    assert contents(database) == before


def test_a_range_is_another_run(database):
    load(database, "a.erg")
    load(database, "a.erg", "--since", "1.5s", "--until", "2.5s")
    report = database.erg.report("a.erg", "--since", "1.5s", "--until", "2.5s")
    assert database.query("SELECT joules, since_s, started_unix_s FROM runs WHERE run_id = 2") == [
        near(
            {"joules": report.data["joules"], "since_s": 1.5, "started_unix_s": logs.START_NS / 1e9}
        )
    ]
    assert len(database.query("SELECT * FROM launches WHERE run_id = 2")) == 500
    times = [row["t_s"] for row in database.query("SELECT t_s FROM samples WHERE run_id = 2")]
    assert 1.5 <= min(times) < max(times) <= 2.5


def test_a_failure_loads_nothing(database):
    load(database, "a.erg")
    before = contents(database)
    database.execute("CREATE UNIQUE INDEX trap ON launches (start_s, kernel)")
    assert "unique" in load(database, "b.erg", status=1).lower()
    assert contents(database) == before


def test_a_database_of_an_earlier_version_gains_columns(database):
    load(database, "a.erg")
    database.execute("ALTER TABLE kernels DROP COLUMN watts; DROP TABLE notes")
    load(database, "b.erg")
    rows = database.query("SELECT watts FROM kernels WHERE ordinal = 1 ORDER BY run_id")
    assert [row["watts"] for row in rows] == [None, pytest.approx(410, rel=0.02)]


def test_names_stay_text(database):
    folder = database.erg.folder / "in"
    folder.mkdir()
    with open(folder / "kernels.csv", "w", errors="surrogateescape") as file:
        rows = [[i + 1, i + 2, name] for i, name in enumerate([*HOSTILE, "bad\udcffbyte"])]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([["start_ns", "end_ns", "name"], *rows])
    database.erg.run("import", "in", "-o", "it's.erg")
    load(database, "it's.erg")
    rows = database.query("SELECT name, joules FROM kernels")
    assert {row["name"]: row["joules"] for row in rows} == dict.fromkeys([*HOSTILE, "bad\\xffbyte"])
    assert database.query("SELECT name FROM runs") == [{"name": "it's"}]


def test_queries_in_the_manual(database):
    load(database, "a.erg", "b.erg")
    queries = re.findall(r"```sql\n(.*?);\n```", (ROOT / "docs/databases.md").read_text(), re.S)
    dearest, change, steps, temperature = (database.query(query) for query in queries)
    assert (dearest[0]["name"], dearest[0]["joules"]) == (logs.KERNEL, pytest.approx(400, rel=0.02))
    assert change[0]["change"] == pytest.approx(10, rel=0.05)
    assert [(row["path"], row["launches"]) for row in steps] == [("step", 1000)]
    assert {row["peak_c"] for row in temperature} == {41}


def test_loaders_at_once(database):
    loaders = [database.erg.start("export", f"{name}.erg", *database.flags) for name in "aba"]
    assert [(loader.communicate(), loader.returncode)[1] for loader in loaders] == [0] * 3
    assert sorted(row["name"] for row in database.query("SELECT name FROM runs")) == ["a", "b"]


def test_other_files_are_left_alone(erg):
    theirs = Sqlite(prepare(erg))
    theirs.execute("CREATE TABLE runs (miles)")
    for path, complaint in (
        (theirs.path, "another program's"),
        (erg.folder / "power.csv", "not a"),
    ):
        before = path.read_bytes()
        assert complaint in erg.run("export", "a.erg", "--to=sqlite", "-o", path, status=1).stderr
        assert path.read_bytes() == before


def test_refused_connection_keeps_the_password_to_itself(erg, server):
    address = f"postgresql://ergtrace:sesame@127.0.0.1:{server.port}/postgres"
    told = prepare(erg).run("export", "a.erg", "--to=postgres", "-o", address, status=1).stderr
    assert "password authentication failed" in told
    assert "sesame" not in told


# Does on the tests' server what the PostgreSQL image does at its first start.
FAKE_DOCKER = """#!/bin/sh -e
test "$*" = "compose --file {deploy}/compose.yaml up --detach --wait"
test -e {deploy}/started && exit
set -a; . {deploy}/.env; touch {deploy}/started
{psql} -X -c "ALTER ROLE ergtrace PASSWORD '$POSTGRES_PASSWORD'" -f {deploy}/reader.sql '{address}'
"""


@pytest.fixture(scope="module")
def deployed(server, tmp_path_factory):
    erg = prepare(Ergtrace(tmp_path_factory.mktemp("deployed")))
    deploy = shutil.copytree(DEPLOY, erg.folder / "deploy", ignore=shutil.ignore_patterns(".env"))
    address, docker = server.create_database("ergtrace"), erg.folder / "docker"
    docker.write_text(
        FAKE_DOCKER.format(deploy=deploy, psql=server.programs / "psql", address=address)
    )
    docker.chmod(0o755)
    env = erg.env | {
        "PATH": f"{erg.folder}:{erg.env['PATH']}",
        "ERGTRACE": str(BUILD / "bin/ergtrace"),
        "POSTGRES_PORT": str(server.port),
    }
    for recordings in (["a.erg"], ["a.erg", "b.erg"]):
        subprocess.run([deploy / "load.sh", *recordings], cwd=erg.folder, env=env, check=True)
    secrets = dict(line.split("=") for line in (deploy / ".env").read_text().split())
    assert stat.S_IMODE((deploy / ".env").stat().st_mode) == 0o600
    assert len(set(secrets.values())) == 3
    (source,) = yaml.safe_load(
        (deploy / "grafana/provisioning/datasources/postgres.yaml").read_text()
    )["datasources"]
    password = secrets[source["secureJsonData"]["password"].lstrip("$")]
    return f"postgresql://{source['user']}:{password}@127.0.0.1:{server.port}/{source['jsonData']['database']}"


def test_compose_file_is_closed_to_others():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert "ports" not in services.pop("prometheus")
    assert set(services) == {"postgres", "grafana"}
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        passwords = [value for key, value in service["environment"].items() if "PASSWORD" in key]
        assert [bool(re.fullmatch(r"\$\{\w+:\?.*}", value)) for value in passwords] == [True] * 2
        mounted = [volume.split(":")[0] for volume in service["volumes"] if volume[0] == "."]
        assert all((DEPLOY / path).exists() for path in mounted)


def test_grafana_can_only_read(server, deployed):
    assert "denied" in server.psql(deployed, "DELETE FROM ergtrace.runs", check=False).stderr


def dashboard(name):
    return json.loads((DEPLOY / f"grafana/dashboards/{name}.json").read_text())


def interpolate(text, values):
    return re.sub(r"\$\{(\w+):csv}|\$(\w+)", lambda m: str(values[m[1] or m[2]]), text)


def answers(server, address, name, **values):
    """Every query of a dashboard, by the title of its panel, variable or annotation."""
    board = dashboard(name)
    queries = {p["title"]: p["targets"][0]["rawSql"] for p in board["panels"]}
    queries |= {"$" + v["name"]: v["query"] for v in board["templating"]["list"]}
    queries |= {
        a["name"]: a["target"]["rawSql"] for a in board.get("annotations", {"list": []})["list"]
    }
    assert len(queries) == len(re.findall(r'"(rawSql|query)":', json.dumps(board)))
    return {
        title: server.query(address, interpolate(sql, values)) for title, sql in queries.items()
    }


def column(rows, name):
    return [row[name] for row in rows]


def about(*values):
    return pytest.approx(values, rel=0.04, abs=0.01)


START_MS = logs.START_NS // 10**6
VIEW = {
    "run": 1,
    "sensors": "1,2",
    "depth": 0,
    "__from": START_MS,
    "__to": START_MS + 3000,
    "__interval_ms": 500,
}


def test_dashboard_of_runs(server, deployed):
    found = answers(server, deployed, "runs")
    runs = found.pop("Runs")
    assert column(runs, "name") == ["b", "a"]
    assert (runs[0]["from_ms"], runs[0]["to_ms"]) == (str(START_MS), str(START_MS + 3000))
    assert column(found.pop("Energy of the latest runs"), "joules") == about(630, 600)
    assert not found


def test_dashboard_of_one_run(server, deployed):
    found = answers(server, deployed, "run", **VIEW)
    assert column(found.pop("$run"), "__text") == ["2 b", "1 a"]
    assert column(found.pop("$sensors"), "__text") == ["gpu0", "gpu1"]
    assert column(found.pop("$depth"), "depth") == [0]
    assert column(found.pop("This run"), "watts") == about(200)
    power = found.pop("Power")
    assert [r["value"] for r in power if r["metric"] == "gpu1"] == [
        110,
        110,
        410,
        410,
        410,
        110,
        110,
    ]
    assert column(found.pop("Regions"), "region") == ["step", None]
    (region,) = found.pop("Regions over power")
    assert (region["text"], region["time"][17:22], region["timeEnd"][17:22]) == (
        "step",
        "00.99",
        "02.01",
    )
    assert column(found.pop("Energy by kernel"), "joules") == about(400, 0)
    assert found.pop("Energy by region")[0] == {
        "region": "step",
        "joules": pytest.approx(400, rel=0.02),
    }
    parts = found.pop("Energy outside kernels")
    assert (column(parts, "part"), column(parts, "joules")) == (
        ["kernels", "[idle]"],
        about(400, 200),
    )
    first, second = found.pop("Statistics")
    assert [first[key] for key in ("joules", "lowest", "median", "p99")] == about(
        600, 100, 100, 400
    )
    assert (first["counted"], second["counted"]) == ("true", "false")
    assert set(column(found.pop("Temperature"), "value")) == {41}
    assert sum(column(found.pop("Kernels"), "joules")) == pytest.approx(600)
    assert any("--visible-devices" in text for text in column(found.pop("Notes"), "text"))
    assert not found


def test_dashboard_follows_the_chosen_sensors_and_range(server, deployed):
    found = answers(server, deployed, "run", **VIEW | {"sensors": "2", "__from": START_MS + 2100})
    assert {(row["metric"], row["value"]) for row in found["Power"]} == {("gpu1", 110)}
    assert column(found["Statistics"], "sensor") == ["gpu1"]
    assert not found["Regions"]


def test_dashboard_of_two_runs(server, deployed):
    found = answers(server, deployed, "compare", before=1, after=2)
    assert (found.pop("$before")[0]["__value"], found.pop("$after")[0]["__value"]) == (1, 2)
    assert column(found.pop("Totals"), "energy_change") == [pytest.approx(0.05)]
    power = found.pop("Power from the start of each run")
    assert (max(column(power, "before")), max(column(power, "after"))) == (400, 410)
    assert column(found.pop("Kernels"), "change") == about(20, 10, 0)
    assert {r["path"]: r["change"] for r in found.pop("Regions")}["step"] == pytest.approx(
        10, rel=0.1
    )
    assert found.pop("Sensors")[0] == near(
        {"name": "[total]", "before": 600.0, "after": 630.0, "change": 30.0, "ratio": 0.05}
    )
    assert not found


@pytest.mark.unsanitized
def test_dashboard_of_the_monitor(tmp_path):
    """Prometheus's own engine answers each query, for a GPU at 300 W with its memory inside it."""
    gpu = '{host="n1",sensor="gpu0",scope="board",counted="true"}'
    memory = '{host="n1",sensor="gpu0_memory",scope="memory",counted="false"}'
    series = {
        "energy_joules_total" + gpu: "0+3000x60",
        "energy_joules_total" + memory: "0+400x60",
        "power_watts" + gpu: "300+0x60",
        "power_watts" + memory: "40+0x60",
        "power_limit_watts" + gpu: "600+0x60",
        "temperature_celsius" + gpu: "61+0x60",
        "throttled_seconds_total" + gpu: "0+2.5x60",
        "work_energy_joules_total" + gpu: "0+3000x60",
        "work_energy_joules_total" + memory: "0+400x60",
        "work_idle_energy_joules_total" + gpu: "0+750x60",
        'work_output_tokens_total{host="n1"}': "0+1500x60",
    }
    expected = {
        "Power now": {"{}": 300},
        "Energy in this range": {"{}": 90000},
        "Hottest sensor": {"{}": 61},
        "Mean power of each host": {'{host="n1"}': 300},
        "Mean power of each sensor": {gpu: 300, memory: 40},
        "Share of the power limit": {gpu: 0.5},
        "Temperature": {"ergtrace_temperature_celsius" + gpu: 61},
        "Time throttled": {gpu: 0.25},
        "All energy per output token, over 5 minutes": {'{host="n1"}': 2},
        "Tokens per second, over 5 minutes": {'{host="n1"}': 150},
        "Idle share of the energy, over 5 minutes": {'{host="n1"}': 0.25},
    }
    values = {"host": "n1", "sensor": ".*", "__range": "5m", "__rate_interval": "1m"}
    test = {
        "interval": "10s",
        "input_series": [{"series": "ergtrace_" + k, "values": v} for k, v in series.items()],
        "promql_expr_test": [
            {
                "expr": interpolate(panel["targets"][0]["expr"], values),
                "eval_time": "10m",
                "exp_samples": [
                    {"labels": k, "value": v} for k, v in expected[panel["title"]].items()
                ],
            }
            for panel in dashboard("monitor")["panels"]
        ],
    }
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yaml")
