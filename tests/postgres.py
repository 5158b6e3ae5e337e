"""A temporary PostgreSQL server, on a private socket and (with passwords) a loopback port."""

import json
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from conftest import ROOT

# Where setup.sh unpacks packages when it may not install them.
UNPACKED_LIBRARIES = ":".join(str(path) for path in (ROOT / ".deps/usr/lib").glob("*-linux-gnu"))


def find_programs():
    folders = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        *(ROOT / ".deps/usr/lib/postgresql").glob("*/bin"),
        os.environ["PATH"],
    ]
    initdb = shutil.which("initdb", path=":".join(map(str, folders)))
    assert initdb, "PostgreSQL is missing; run scripts/setup.sh test"
    return Path(initdb).resolve().parent


class Server:
    def __init__(self, folder):
        self.folder, self.programs, self.numbers = folder, find_programs(), count()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PG")}
        if UNPACKED_LIBRARIES:
            self.env["LD_LIBRARY_PATH"] = UNPACKED_LIBRARIES

    def control(self, program, *words):
        """PostgreSQL refuses to run as root."""
        user = "nobody" if os.geteuid() == 0 else None
        command = [self.programs / program, "-D", self.folder / "data", *words]
        subprocess.run(command, cwd=self.folder, env=self.env, user=user, check=True)

    def address(self, database, user="ergtrace"):
        return f"host={self.folder} port={self.port} user={user} dbname={database}"

    def psql(self, address, statements, env=None, check=True):
        command = [self.programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", address]
        env = self.env | {"PGCLIENTENCODING": "UTF8"} | (env or {})
        result = subprocess.run(command, input=statements, env=env, capture_output=True, text=True)
        assert result.returncode == 0 or not check, result.stderr
        return result

    def create_database(self, name=None):
        name = name or f"test{next(self.numbers)}"
        self.psql(self.address("postgres"), f"CREATE DATABASE {name}")
        return self.address(name)

    def query(self, address, sql):
        wrapped = f"SET search_path = ergtrace; SELECT json_agg(rows) FROM ({sql}) AS rows"
        return json.loads(self.psql(address, wrapped).stdout.strip() or "[]")


@contextmanager
def running_server():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        if os.geteuid() == 0:
            os.chown(name, pwd.getpwnam("nobody").pw_uid, -1)
        server = Server(Path(name))
        authentication = ["--auth-local=trust", "--auth-host=scram-sha-256", "--username=ergtrace"]
        server.control("initdb", "--no-sync", "--encoding=UTF8", "--no-locale", *authentication)
        options = f"-F -k {name} -h 127.0.0.1 -p {server.port} -c jit=off"
        server.control("pg_ctl", "start", "--wait", "--log=log", "-o", options)
        try:
            yield server
        finally:
            server.control("pg_ctl", "stop", "--mode=immediate")
