"""Measures how soon the viewer answers, in Chromium, on a million samples and ten million ranges."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

SAMPLES, RANGES, TURNS = 1_000_000, 10_000_000, 5
PROGRAM = """if True:
    import sys, time, workloads
    from plait import nvtx
    seconds, ranges = map(float, sys.argv[1:])
    numeric, calls = workloads.numeric(), workloads.calls()
    step = made = 0
    while time.process_time() < seconds or made < ranges:
        with nvtx.annotate("step", payload=(step := step + 1)):
            with nvtx.annotate("numeric"):
                numeric()
            with nvtx.annotate("calls"):
                calls()
            while made < ranges * time.process_time() / seconds:
                with nvtx.annotate("item"):
                    made += 1
"""
# Milliseconds from a change of the URL, or else from the page's start, until it is drawn.
SETTLE = """async (changes) => {
    const start = changes ? performance.now() : 0;
    if (changes) (await import("./state.js")).set(changes);
    let end = 0;
    for (let calm = 0; calm < 4; ) {
        await new Promise(requestAnimationFrame);
        calm = document.querySelector("[aria-busy]") ? 0 : calm + 1;
        if (calm === 1) end = performance.now();
    }
    return end - start;
}"""

FIRST_SCREEN = """async () => {
    while (!document.querySelector('table[aria-label="Top functions"]'))
        await new Promise(requestAnimationFrame);
    return performance.now();
}"""


def record(plait: str, result: Path) -> float:
    """Returns the seconds that the run took."""
    paths = f"{Path(plait).resolve().parents[1] / 'python'}:{Path(__file__).parent}"
    program = [sys.executable, "-c", PROGRAM, str(1.25 * SAMPLES * 100e-6), str(RANGES)]
    if not result.exists():
        command = [plait, "record", "-q", "--interval", "100us", "-o", str(result), *program]
        subprocess.run(command, env={**os.environ, "PYTHONPATH": paths}, check=True)
    report = json.loads(subprocess.check_output([plait, "report", "ranges", result, "--format", "json"]))
    ranges = sum(row["count"] for row in report["rows"])
    print(f"The viewer, on {report['totals']['samples']:,} samples and {ranges:,} ranges:")
    return float(report["totals"]["elapsed_s"])


@contextmanager
def opened(plait: str, result: Path, page: Page) -> Iterator[None]:
    command = [plait, "view", "--no-browser", "--read-only", str(result)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            page.goto(server.stdout.readline().strip(), wait_until="commit")
            yield
        finally:
            server.terminate()


def print_viewer(plait: str, folder: Path) -> None:
    end = record(plait, result := folder / "viewer.plait")
    steps: dict[str, dict[str, str | None] | None] = {
        "the whole summary, with its ranges": None,
        "the bottom-up tree and the timeline": {"tab": "bottom-up"},
        "zooming to a tenth": {"zoom": f"{end * 0.4}:{end * 0.5}"},
        "zooming to a microsecond": {"zoom": f"{end / 2}:{end / 2 + 1e-6}"},
        "zooming out": {"zoom": f"0:{end * 0.99}"},
        "a span": {"time": f"{end * 0.1}:{end * 0.9}"},
        "a range filter": {"time": None, "filter": "range=numeric"},
        "a module filter": {"filter": "module=workloads"},
        "only user functions": {"filter": None, "frames": "user"},
        "the flame graph": {"frames": None, "tab": "flame"},
        "the table of ranges, with outliers": {"tab": "ranges"},
        "a span in that table": {"time": f"{end * 0.1}:{end * 0.9}"},
    }
    times: dict[str, list[float]] = {name: [] for name in ["the first screen", *steps]}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(TURNS):
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            with opened(plait, result, page), page:
                times["the first screen"].append(page.evaluate(FIRST_SCREEN))
                for name, changes in steps.items():
                    times[name].append(page.evaluate(SETTLE, changes))
        browser.close()
    for name, each in times.items():
        print(f"{statistics.median(each):6.0f} ms  {name}")


if __name__ == "__main__":
    print_viewer(sys.argv[1], Path(sys.argv[2]))
