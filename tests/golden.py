"""Every view, format and export of a recording, as text that can be compared.

python3 tests/golden.py --update
    rewrites tests/data/golden/, after a change that is meant to alter the results
python3 tests/golden.py --binary ERGTRACE --into FOLDER RECORDING...
    writes each output in full, to compare two builds with `diff -r`
"""

import argparse
import base64
import contextlib
import gzip
import hashlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GOLDEN = ROOT / "tests/data/golden"
RECORDINGS = [*sorted(ROOT.glob("tests/data/*.erg")), ROOT / "examples/heat-h100.erg"]
VIEWS = ("kernel", "region", "callpath", "line", "api", "host", "sensor", "process")
FORMATS = ("table", "csv", "json")
MAX_KEPT_LINES = 40  # a longer output is kept as its digest
MAX_KEPT_CHARACTERS = 4000


def digest(data):
    return f"{len(data)} bytes, sha256 {hashlib.sha256(data).hexdigest()[:24]}\n"


def database_text(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        lines = []
        for name, schema in database.execute("SELECT name, sql FROM sqlite_master ORDER BY 1"):
            lines.append(str(schema))
            if schema and schema.startswith("CREATE TABLE"):
                lines += (f"{name} {row!r}" for row in database.execute(f'SELECT * FROM "{name}"'))
    return "\n".join(lines) + "\n"


def page_text(path):
    """The data in the page, without its scripts."""
    packed = max(re.findall(r"[A-Za-z0-9+/=]{100,}", path.read_text()), key=len)
    tables, columns = zlib.decompress(base64.b64decode(packed)).split(b"\0", 1)
    return json.dumps(json.loads(tables), indent=1, sort_keys=True) + "\n" + digest(columns)


def binary_text(path):
    data = path.read_bytes()
    return digest(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)


def folder_text(path):
    files = sorted(file for file in path.rglob("*") if file.is_file())
    return "".join(f"{file.relative_to(path)}: {digest(file.read_bytes())}" for file in files)


EXPORTS = {
    "csv": folder_text,
    "ctf": folder_text,
    "folded": lambda path: path.read_text(errors="backslashreplace"),
    "html": page_text,
    "perfetto": binary_text,
    "pprof": binary_text,
    "sqlite": database_text,
}


def outputs(binary, recording):
    """Yields each command line with what it printed or wrote."""
    with tempfile.TemporaryDirectory() as folder:
        # The page and the databases show the folder's name.
        name = recording.name
        shutil.copytree(recording, Path(folder, name), ignore=shutil.ignore_patterns("fit.cache"))

        def run(verb, *words):
            done = subprocess.run(
                [binary, verb, name, *words], cwd=folder, capture_output=True, check=False
            )
            text = (done.stdout + done.stderr).decode(errors="backslashreplace")
            return text + (f"exit status {done.returncode}\n" if done.returncode else "")

        regions = json.loads(run("report", "--by", "region", "--format", "json"))
        seconds = regions["seconds"]
        middle = ("--since", f"{seconds / 4:.3f}s", "--until", f"{seconds * 3 / 4:.3f}s")
        reports = [("--by", view) for view in VIEWS]
        reports += [("--by", view, "--bottom-up") for view in ("region", "callpath")]
        reports += [("--by", view, "--top", "2") for view in ("kernel", "region", "api")]
        reports += [("--by", view, *middle) for view in ("kernel", "region", "api", "sensor")]
        reports += [("--each", row["name"]) for row in regions["regions"][:1]]
        for words in reports:
            for form in FORMATS:
                yield " ".join(("report", *words, form)), run("report", *words, "--format", form)
        for form in FORMATS:
            yield f"diff {form}", run("diff", name, "--format", form)
        yield "dump", digest(run("dump").encode())
        for form, read in EXPORTS.items():
            for i, words in enumerate(((), middle)):
                path = Path(folder, f"{form}-{i}")
                said = run("export", "--to", form, "-o", path.name, *words)
                written = read(path) if path.exists() else ""
                yield " ".join(("export", form, *words)), said + written


def rounded(found):
    """The last digits depend on the compiler and on libm, and so does what is left of a 0."""
    return f"{round(float(found[0]), 11) + 0.0:.6g}"


def summary(binary, recording):
    parts = []
    for command, whole in outputs(binary, recording):
        text = re.sub(r"-?\d+\.\d{5,}(e[-+]\d+)?", rounded, whole)
        if text.count("\n") > MAX_KEPT_LINES or len(text) > MAX_KEPT_CHARACTERS:
            text = digest(text.encode())
        parts.append(f"$ {command}\n{text}")
    return "\n".join(parts)


def golden_path(recording):
    return GOLDEN / f"{recording.stem}.txt"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    build = Path(os.environ.get("ERGTRACE_BUILD", ROOT / "build"))
    parser.add_argument("--binary", type=Path, default=build / "bin/ergtrace")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--update", action="store_true")
    action.add_argument("--into", type=Path)
    parser.add_argument("recordings", type=Path, nargs="*", default=RECORDINGS)
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    for recording in arguments.recordings:
        if arguments.update:
            GOLDEN.mkdir(exist_ok=True)
            golden_path(recording).write_text(summary(binary, recording))
            continue
        folder = arguments.into / recording.stem
        folder.mkdir(parents=True, exist_ok=True)
        for command, text in outputs(binary, recording):
            (folder / re.sub(r"[^\w.]+", "-", command)).write_text(text)


if __name__ == "__main__":
    main()
