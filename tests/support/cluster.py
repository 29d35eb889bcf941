"""A stand-in for a launcher, and what tests/programs/lagging_rank.py must show however it was launched."""

import os
import subprocess
from pathlib import Path

import pytest

from support.plait import PACKAGE, PLAIT, PROGRAMS, Recording, plait

LAGGING = PROGRAMS / "lagging_rank.py"


def launch(*words, variables=("RANK", "WORLD_SIZE"), count=4, prefix=(), **keywords):
    def start(rank):
        own = {"PYTHONPATH": f"{PACKAGE}:{PROGRAMS}", **dict(zip(variables, (str(rank), str(count))))}
        return subprocess.Popen([*prefix, PLAIT, *words], env={**os.environ, **own}, **keywords)

    assert [process.wait() for process in [start(rank) for rank in range(count)]] == [0] * count


def merge(*words, status=0):
    return Recording(Path("job.plait"), plait("merge", "--force", "-o", "job.plait", *words, status=status))


def check_straggler(result):
    (finding,) = [row for row in result.rows("summary") if row["code"] == "straggler"]
    report = result.report("ranks")
    ranges = {row["name"]: row for row in report["ranges"]}

    assert finding["title"].startswith("Rank 2 on ") and " lags in load:" in finding["title"]
    assert " in resize_image (lagging_rank.py:" in finding["detail"]
    assert [row["rank"] for row in report["rows"] if row["rank"] is not None] == [0, 1, 2, 3]
    assert sum(row["cpu_s"] for row in report["rows"]) == pytest.approx(result.totals["cpu_s"])
    assert ranges["load"]["slowest_rank"] == 2 and ranges["load"]["excess_s"] == pytest.approx(1.2, abs=0.15)
    assert ranges["compute"]["excess_s"] < 0.15 and ranges.get("exchange", {"max_s": 0})["max_s"] < 0.3
    assert "# the planted line" in result.text("source", "--function=resize_image")
