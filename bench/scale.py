"""`scale.py PLAIT` measures plait on huge results, and on a tenth of each."""

from __future__ import annotations

import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
RANGES, SAMPLES, RESULTS, RUNS = 100_000_000, 10_000_000, 256, 16
PROGRAM = """if True:
    import sys, time, workloads
    numeric, calls = workloads.numeric(), workloads.calls()
    while time.process_time() < float(sys.argv[1]):
        numeric(), calls()
"""


def measure(*command: str | Path) -> tuple[float, float]:
    """Its seconds, and the MB that it or a child had resident at most."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, env={**os.environ, "PYTHONPATH": str(HERE)}
    ) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def report_seconds(plait: str, view: str, result: Path) -> float:
    return statistics.median(measure(plait, "report", view, result)[0] for _ in range(3))


def print_growth(step: str, seconds: list[float], target: float) -> None:
    tenth, whole = seconds
    print(
        f"{step} takes {whole:.2f} s (target {target}), {whole / tenth:.1f} times a tenth's (target 12).",
        flush=True,
    )


def print_ranges(plait: str, folder: Path) -> None:
    program, result = folder / "push_pop", folder / "ranges.plait"
    headers = f"-I{sysconfig.get_path('purelib')}/nvidia/cu13/include"
    measure("cc", "-O2", headers, HERE / "push_pop.c", "-o", program, "-pthread", "-ldl")
    reports: list[float] = []
    for count in RANGES // 10, RANGES:
        _, megabytes = measure(plait, "record", "-q", "--force", "-o", result, program, "4", str(count), "0")
        rows = json.loads(subprocess.check_output([plait, "report", "ranges", result, "--format=json"]))[
            "rows"
        ]
        arrived = sum(row["count"] for row in rows)
        print(f"Of {count:,} ranges {arrived:,} arrive, in a recorder of {megabytes:.0f} MB.")
        reports += [report_seconds(plait, "ranges", result)]
    print_growth("`report ranges`", reports, 5)


def print_merged(plait: str, folder: Path) -> None:
    """The results are copies of a few runs, each as a rank on a host of its own."""
    runs, merged = [folder / f"run-{run}.plait" for run in range(RUNS)], folder / "merged.plait"
    seconds = str(1.25 * SAMPLES / RESULTS * 100e-6)
    for run in runs:
        measure(plait, "record", "-q", "--interval=100us", "-o", run, sys.executable, "-c", PROGRAM, seconds)
    copies = [Path(shutil.copy(runs[rank % RUNS], folder / f"{rank}.plait")) for rank in range(RESULTS)]
    for rank, copy in enumerate(copies):
        with closing(sqlite3.connect(copy)) as result, result:
            result.execute("UPDATE processes SET rank = ?, host = ?", [rank, f"node{rank}"])
            result.execute("UPDATE meta SET value = ? WHERE key = 'clock'", [f"node{rank}"])
    merges: list[float] = []
    reports: list[float] = []
    for count in round(RESULTS / 10), RESULTS:
        merges += [measure(plait, "merge", "-q", "--force", "-o", merged, *copies[:count])[0]]
        totals = json.loads(subprocess.check_output([plait, "report", "ranks", merged, "--format=json"]))[
            "totals"
        ]
        print(f"{count} results have {totals['samples']:,} samples.")
        reports += [report_seconds(plait, "hotspots", merged)]
    print_growth("`merge`", merges, 10)
    print_growth("`report hotspots`", reports, 1)


def print_scale(plait: str, folder: Path) -> None:
    print_ranges(plait, folder)
    print_merged(plait, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_scale(sys.argv[1], Path(scratch))
