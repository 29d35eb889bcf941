"""Measures what plait costs, beside py-spy, perf and memray. docs/performance.md has the method."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from pools import print_pools
from ranges import print_ranges
from scale import print_scale
from suite import print_suite
from turns import Copy, compare
from workloads import WORKLOADS

from viewer import print_viewer


def profilers(plait: str) -> dict[str, list[str]]:
    py_spy = shutil.which("py-spy", path=Path(sys.executable).parent) or "py-spy"
    memory = [plait, "record", "-q", "-a", "memory", "-o", "{result}"]
    attach = [plait, "record", "-q", "-o", "{result}", "--pid", "{pid}"]
    memray = [sys.executable, "-m", "memray", "run", "-q", "-o", "{result}"]
    return {
        "plait-4ms": [plait, "record", "-q", "-o", "{result}", "--"],
        "plait-1ms": [plait, "record", "-q", "--interval", "1ms", "-o", "{result}", "--"],
        "plait-cpu": [plait, "record", "-q", "-a", "hotspots", "-o", "{result}", "--"],
        "py-spy-10ms": [py_spy, "record", "--native", "-f", "raw", "-o", "{result}", "--"],
        "perf-4ms": ["perf", "record", "-q", "-F", "250", "--call-graph", "dwarf", "-o", "{result}", "--"],
        "plait-attach": attach,
        "plait-inject": [*attach, "--inject"],
        "plait-left": [*attach, "--inject", "-a", "all", "--duration", "200ms"],
        "plait-memory": [*memory, "--"],
        "plait-exact": [*memory, "--memory-interval", "exact", "--"],
        "memray": memray,
        "memray-all": [*memray, "--native", "--trace-python-allocators"],
    }


def is_wanted(workload: str, profiler: str) -> bool:
    """The profilers of memory run on the workloads that allocate, and the others on the rest."""
    if profiler in ("plait-memory", "plait-exact", "memray", "memray-all"):
        return workload in ("numeric", "objects", "mallocs")
    return workload not in ("objects", "mallocs") or profiler in ("plait-4ms", "plait-left")


def print_slowdown(workload: str, name: str, prefix: list[str], pairs: int, slices: int) -> None:
    try:
        comparisons = [compare(workload, prefix, slices) for _ in range(pairs)]
    except (FileNotFoundError, ChildProcessError) as failure:
        print(f"{workload:9}{name:13}cannot run: {failure}")
        return
    low, median, high = statistics.quantiles([each.slowdown for each in comparisons], method="inclusive")
    cores = statistics.median(each.profiler_cores for each in comparisons)
    own_cpu = "" if prefix[0] == sys.executable else f"{cores:6.1%}"  # memray has no process of its own
    print(f"{workload:9}{name:13}{median:.3f} ({low:.3f} to {high:.3f})  {own_cpu}", flush=True)


def seconds_to_run(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def print_start_up(plait: str, folder: Path) -> None:
    plain = [sys.executable, "-c", "pass"]
    recorded = [plait, "record", "-q", "--force", "-o", str(folder / "start.plait"), *plain]
    added = statistics.median(seconds_to_run(recorded) - seconds_to_run(plain) for _ in range(21))
    print(f"Recording `python -c pass` adds {added * 1000:.0f} ms.")


def print_idle_threads(plait: str, folder: Path) -> None:
    program = """if True:
        import os, pathlib, threading, time
        def recorders_cpu():
            tasks = pathlib.Path(f"/proc/{os.getppid()}/task").iterdir()
            return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
        for _ in range(1000):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        time.sleep(3)
        before = recorders_cpu()
        time.sleep(20)
        print(f"Beside 1,000 idle threads plait uses {(recorders_cpu() - before) / 20:.2%} of a core.")
    """
    subprocess.run(
        [plait, "record", "-q", "-o", folder / "idle.plait", sys.executable, "-c", program], check=True
    )


def print_dump(plait: str, folder: Path) -> None:
    with closing(Copy("threads", [], folder / "dumped")) as copy:
        copy.run_slice()
        dump = [plait, "dump", "--pid", str(copy.process.pid), "-o", os.devnull]
        seconds = statistics.median(seconds_to_run(dump) for _ in range(11))
    print(f"A dump of 105 threads takes {seconds * 1000:.0f} ms.")


def print_size(plait: str, folder: Path, seconds: float) -> None:
    def measure(result: Path) -> tuple[int, int]:
        report = subprocess.check_output([plait, "report", "summary", result, "--format", "json"])
        return json.loads(report)["totals"]["samples"], result.stat().st_size

    with closing(Copy("numeric", profilers(plait)["plait-1ms"], folder / "long")) as copy:
        for end in (0.9 * seconds, 0):
            first_samples, first_size = measure(copy.result) if end == 0 else (0, 0)
            while seconds > end:
                seconds -= copy.run_slice()
    samples, size = measure(copy.result)
    print(f"The first {first_samples:,} samples of numeric make a file of {first_size / 1e6:.1f} MB.")
    print(f"Each further one adds {(size - first_size) / (samples - first_samples):.1f} bytes.")
    print(f"All {samples:,} take {size / samples:.1f} bytes each.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", help="the executable")
    parser.add_argument("--workloads", nargs="*", default=list(WORKLOADS), choices=list(WORKLOADS))
    parser.add_argument("--profilers", nargs="*", default=list(profilers("")), choices=list(profilers("")))
    parser.add_argument("--pairs", type=int, default=9, help="of processes; each has its own memory layout")
    parser.add_argument("--slices", type=int, default=50, help="for each pair")
    parser.add_argument("--long-run", type=float, default=600, help="seconds of recording to measure size by")
    parser.add_argument("--no-ranges", action="store_true", help="leave out the cost of ranges")
    parser.add_argument("--no-suite", action="store_true", help="leave out pyperformance")
    parser.add_argument("--no-scale", action="store_true", help="leave out the huge results")
    parser.add_argument("--no-viewer", action="store_true", help="leave out the viewer")
    parser.add_argument("--only-slowdown", action="store_true", help="leave out all but the table")
    options = parser.parse_args()

    print(f"{'workload':9}{'profiler':13}{'slowdown (quartiles)':24}its own CPU")
    with tempfile.TemporaryDirectory() as folder:
        library = os.environ["MALLOCS_LIBRARY"] = str(Path(folder, "mallocs.so"))
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", Path(__file__).with_name("mallocs.c"), "-o", library],
            check=True,
        )
        for workload in options.workloads:
            for name in filter(partial(is_wanted, workload), options.profilers):
                print_slowdown(workload, name, profilers(options.plait)[name], options.pairs, options.slices)
        if options.only_slowdown:
            return
        print_start_up(options.plait, Path(folder))
        print_idle_threads(options.plait, Path(folder))
        print_dump(options.plait, Path(folder))
        print_pools(options.plait, Path(folder))
        if not options.no_suite:
            print_suite(options.plait)
        if not options.no_ranges:
            print_ranges(options.plait, Path(folder))
        if not options.no_scale:
            print_scale(options.plait, Path(folder))
        if not options.no_viewer:
            print_viewer(options.plait, Path(folder))
        if options.long_run:
            print_size(options.plait, Path(folder), options.long_run)


if __name__ == "__main__":
    main()
