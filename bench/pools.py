"""Measures whether recording slows the runtimes that have ITT built in."""

from __future__ import annotations

import statistics
import subprocess
from pathlib import Path

RUNTIMES = {"LLVM's OpenMP": ["-fopenmp", "-Wl,--as-needed", "-l:libomp.so.5"], "TBB": ["-ltbb"]}
PAIRS = 101


def print_pools(plait: str, folder: Path) -> None:
    program, source = folder / "regions", Path(__file__).with_name("regions.cpp")
    record = [plait, "record", "-q", "--force", "-o", str(folder / "regions.plait"), "--"]

    def loop_ns(*prefix: str) -> float:
        return float(subprocess.check_output([*prefix, program]))

    for name, flags in RUNTIMES.items():
        subprocess.run(["c++", "-O2", source, "-o", program, *flags], check=True)
        pairs = [(loop_ns(), loop_ns(*record)) for _ in range(PAIRS)]
        low, median, high = statistics.quantiles([recorded / plain for plain, recorded in pairs])
        usual = statistics.median(plain for plain, _ in pairs)
        print(f"{name}: a loop of {usual:.0f} ns takes {median:.3f} times as long ({low:.3f} to {high:.3f}).")
