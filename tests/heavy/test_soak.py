"""`make test-soak`: half an hour of a program that keeps making threads and processes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.attaching import started
from support.plait import PLAIT, PROGRAMS, Recording

MINUTES = 30


@pytest.mark.timeout(MINUTES * 60 + 300)
def test_nothing_grows_and_the_first_leak_still_shows(package):
    options = ["-q", "-o", "soak.plait", "-a", "all", "--interval=1ms", "--keep-last=1m"]
    program = [sys.executable, PROGRAMS / "churning.py", MINUTES * 60, 0.1]
    result, sizes = Recording(Path("soak.plait")), []
    with started([PLAIT, "record", *options, *program]) as recorder:
        while True:
            try:
                recorder.wait(60)
                break
            except subprocess.TimeoutExpired:
                own = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())
                sizes += [(int(own[1]), result.path.stat().st_size >> 10)] if own else []
                print("KiB of the recorder and of the file:", *sizes[-1], flush=True)
                assert result.cpu("range=request") > 0  # it can be read meanwhile
        assert recorder.returncode == 0 and json.loads(recorder.stdout.read())[1] == 0
    leaks = {row["function"]: row["live_bytes"] for row in result.rows("memory", "--metric=live")}

    assert leaks["leak"] == pytest.approx(40e6, rel=0.01) and not any(result.totals["lost"].values())
    for early, late in zip(sizes[MINUTES // 3], sizes[-1]):
        assert late < 1.1 * early
