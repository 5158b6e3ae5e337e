"""How `report` scales with hosts and with MPI ranks. It needs two free cores and no GPU.

python3 benchmarks/cluster_speed.py [HOSTS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
GPUS_A_HOST, RUN_SECONDS = 4, 2


def report(folder: Path, ranks: int) -> tuple[float, float, bytes]:
    """Returns the seconds taken, the peak megabytes of the largest process, and the output."""
    cache = folder / "fit.cache"
    cache.unlink(missing_ok=True)
    command = [str(BUILD / "bin/ergtrace")]
    if ranks:
        command = ["mpirun", "-n", str(ranks), str(BUILD / "bin/ergtrace-mpi")]
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    env = os.environ | as_root | {"ERGTRACE_THREADS": "1"}
    began = time.perf_counter()
    process = subprocess.Popen([*command, "report", folder], stdout=subprocess.DEVNULL, env=env)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return time.perf_counter() - began, usage.ru_maxrss / 1024, cache.read_bytes()


def generate(parent: str, hosts: int) -> Path:
    folder = Path(parent) / f"{hosts}.erg"
    sizes = map(str, (hosts, GPUS_A_HOST, RUN_SECONDS))
    subprocess.run([str(BUILD / "benchmarks/cluster"), *sizes, str(folder)], check=True)
    return folder


def main() -> None:
    most = int(sys.argv[1]) if len(sys.argv) > 1 else 1024
    print("hosts  ranks     time    a host   memory")
    with tempfile.TemporaryDirectory() as parent:
        folders = {hosts: generate(parent, hosts) for hosts in (most // 16, most // 4, most)}
        results = []
        for hosts, ranks in [(most // 16, 0), (most // 4, 0), (most, 0), (most, 1), (most, 2)]:
            results.append(report(folders[hosts], ranks))
            seconds, peak_mb, _ = results[-1]
            print(f"{hosts:5} {ranks or '-':>6} {seconds:6.1f} s", end=" ")
            print(f"{1e3 * seconds / hosts:6.1f} ms {peak_mb:5.0f} MB", flush=True)
    serial, one, two = results[-3:]
    print(f"two ranks are {one[0] / two[0]:.2f} times as fast as one")
    print("the tables are", "identical" if serial[2] == one[2] == two[2] else "DIFFERENT")


if __name__ == "__main__":
    main()
