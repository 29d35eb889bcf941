"""Measures what ranges cost: in Python, in C and on disk."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import sysconfig
from pathlib import Path

HERE = Path(__file__).parent
IMPORT = "import time; start = time.perf_counter(); import plait.nvtx; print(time.perf_counter() - start)"


def print_ranges(plait: str, folder: Path) -> None:
    result, program = folder / "ranges.plait", folder / "push_pop"
    record = [plait, "record", "-q", "--force", "-o", str(result), "--"]
    environment = {**os.environ, "PYTHONPATH": str(Path(plait).resolve().parents[1] / "python")}

    def output(*command: str | Path) -> str:
        return subprocess.check_output(command, env=environment, text=True)

    print("With no tool:", output(sys.executable, HERE / "annotations.py"), sep="\n", end="")
    print("Recorded:", output(*record, sys.executable, HERE / "annotations.py", "recorded"), sep="\n", end="")
    seconds = statistics.median(float(output(sys.executable, "-c", IMPORT)) for _ in range(11))
    print(f"Importing plait.nvtx takes {seconds * 1000:.1f} ms.")

    headers = f"-I{sysconfig.get_path('purelib')}/nvidia/cu13/include"
    output("cc", "-O2", headers, HERE / "push_pop.c", "-o", program, "-pthread", "-ldl")
    runs = [map(float, output(*record, program, "1", "10000000", "0").split()) for _ in range(9)]
    usual_ns, mean_ns = map(statistics.median, zip(*runs))
    print(f"A push and a pop in C take {usual_ns:.0f} ns, and {mean_ns:.0f} with the waits for the recorder.")

    for pace, count, pause_us in ("at full speed", 10_000_000, 0), ("up to 2 ms long", 100_000, 2000):
        output(*record, program, "4", str(count), str(pause_us))
        rows = json.loads(output(plait, "report", "ranges", result, "--format", "json"))["rows"]
        arrived = sum(row["count"] for row in rows)
        each = result.stat().st_size / arrived
        print(f"Of {count:,} ranges {pace} on four threads {arrived:,} arrive, in {each:.1f} bytes each.")
