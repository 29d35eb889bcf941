"""`suite.py PLAIT [PAIRS [NAME…]]` measures plait's slowdown of pyperformance's benchmarks."""

from __future__ import annotations

import statistics
import sys
import sysconfig
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from turns import Copy, compare

FOLDER = Path(sysconfig.get_path("purelib"), "pyperformance", "data-files", "benchmarks")
LONGEST_LOOP_SECONDS, PAIR_SECONDS, WARM_UP_SECONDS = 2.0, 2.0, 0.6


def list_benchmarks() -> list[str]:
    """Those that need no other package, and run in the interpreter that starts them."""
    return [
        script.parent.name.removeprefix("bm_")
        for script in sorted(FOLDER.glob("bm_*/run_benchmark.py"))
        if not script.with_name("requirements.txt").exists() and "bench_command" not in script.read_text()
    ]


def seconds_of_a_turn(workload: str) -> float:
    with tempfile.TemporaryDirectory() as folder, closing(Copy(workload, [], Path(folder, "plain"))) as plain:
        plain.run_slice()
        start = time.perf_counter()
        plain.run_slice()
        return time.perf_counter() - start


def print_suite(plait: str, pairs: int = 3, names: Sequence[str] = ()) -> None:
    slowdowns: dict[str, list[float]] = {"hotspots,threading": [], "all": []}
    print(f"{'pyperformance':26}default -a all")
    for name in names or list_benchmarks():
        workload = f"pyperformance:{name}"
        if (seconds := seconds_of_a_turn(workload)) > LONGEST_LOOP_SECONDS:
            print(f"{name:26}left out: a loop of {seconds:.1f} s is too long to take turns by", flush=True)
            continue
        slices = 2 * max(2, round(PAIR_SECONDS / 4 / seconds))  # each copy goes first as often
        warm_up = 1 + round(WARM_UP_SECONDS / 2 / seconds)
        for analyses, ratios in slowdowns.items():
            prefix = [plait, "record", "-q", "-a", analyses, "-o", "{result}", "--"]
            ratios += [statistics.median(compare(workload, prefix, slices, warm_up)[0] for _ in range(pairs))]
        print(f"{name:26}" + "   ".join(f"{ratios[-1]:.3f}" for ratios in slowdowns.values()), flush=True)
    means = "   ".join(f"{statistics.geometric_mean(ratios):.3f}" for ratios in slowdowns.values())
    print(f"{'geometric mean of ' + str(len(slowdowns['all'])):26}{means}")


if __name__ == "__main__":
    print_suite(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 3, sys.argv[3:])
