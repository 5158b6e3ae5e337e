"""Fails unless an installed tree needs only a glibc of this version: portability.py TREE 2.28"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

GLIBC_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def numbers(version: str) -> list[int]:
    """A version without numbers, such as GLIBC_ABI_DT_RELR, counts as too new."""
    return [int(x) if x.isdigit() else sys.maxsize for x in version.split(".")]


def obstacles(path: Path, bundled: set[str], glibc: str) -> Iterator[str]:
    headers = subprocess.check_output(["objdump", "-p", path], text=True)
    for library in re.findall(r"NEEDED +(\S+)", headers):
        if library not in bundled and not GLIBC_LIBRARY.fullmatch(library):
            yield f"needs {library}"
    for version in re.findall(r"\bGLIBC_(\S+)", headers):
        if numbers(version) > numbers(glibc):
            yield f"needs glibc {version}"
    for search_path in re.findall(r"R(?:UN)?PATH +(.+)", headers):
        if not all(folder.startswith("$ORIGIN") for folder in search_path.split(":")):
            yield f"looks for libraries in {search_path}"


def main(tree: Path, glibc: str) -> str | None:
    files = sorted(path for path in tree.rglob("*") if path.is_file() and is_elf(path))
    bundled = {path.name for path in files}
    found = [f"{x.relative_to(tree)} {why}" for x in files for why in obstacles(x, bundled, glibc)]
    return "\n  ".join([f"this build is not fit for glibc {glibc}:", *found]) if found else None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
