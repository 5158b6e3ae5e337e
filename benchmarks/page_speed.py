"""How the size and the speed of `export --to html` grow with a recording. It needs no GPU.

PYTHONPATH=.deps/tools python3 benchmarks/page_speed.py [SECONDS...]

It fails if a page exceeds 15 MB, or takes more than 2 s to become usable.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

BUILD = Path(__file__).resolve().parent.parent / "build"
MAX_MEGABYTES = 15
MAX_SECONDS = 2
OPENINGS = 5


def export(folder: str, page: Path) -> tuple[float, float]:
    """Returns the seconds taken and the peak megabytes."""
    began = time.perf_counter()
    command = [str(BUILD / "bin/ergtrace"), "export", folder, "-o", str(page)]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def zoom(tab: Page, key: str) -> None:
    """Presses the key, and returns once the page has been redrawn."""
    before = tab.input_value("#range-until")
    tab.press("#chart", key)
    tab.wait_for_function(
        "(old) => document.getElementById('range-until').value != old", arg=before
    )
    tab.evaluate("new Promise((done) => requestAnimationFrame(done))")


def use(browser: Browser, page: Path) -> tuple[float, float]:
    """Returns the seconds from opening the file to the first zoom, and the seconds to zoom out."""
    tab = browser.new_page(viewport={"width": 1440, "height": 900})
    began = time.perf_counter()
    tab.goto(page.as_uri())
    tab.wait_for_selector("#chart")
    zoom(tab, "+")
    usable = time.perf_counter()
    zoom(tab, "0")
    redrawn = time.perf_counter()
    tab.close()
    return usable - began, redrawn - usable


def measure(browser: Browser, seconds: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        launches = int(subprocess.check_output([BUILD / "benchmarks/simulate", seconds, folder]))
        page = Path(folder) / "page.html"
        export_s, peak_mb = export(folder, page)
        page_mb = page.stat().st_size / 1e6
        tries = [use(browser, page) for _ in range(OPENINGS)]
    usable_s, redraw_s = map(statistics.median, zip(*tries, strict=True))
    print(f"{seconds:>4} s {launches:12,} {export_s:5.1f} s {peak_mb:4.0f} MB", end=" ")
    print(f"{page_mb:4.1f} MB {usable_s:5.2f} s {redraw_s:5.2f} s")
    return bool(page_mb < MAX_MEGABYTES and usable_s < MAX_SECONDS)


def main() -> None:
    print("   run     launches  export  memory    page  usable  redraw")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell")
        )
        passed = [measure(browser, seconds) for seconds in sys.argv[1:] or ["30", "910"]]
    sys.exit(0 if all(passed) else "a page is too large or too slow")


if __name__ == "__main__":
    main()
