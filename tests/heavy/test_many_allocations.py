"""`make test-stress`: a hundred million allocations, each recorded."""

import os
import subprocess
import time

import pytest
from support.memory import EXACT
from support.plait import PLAIT, Recording


@pytest.mark.timeout(900)
def test_none_is_lost_and_the_recorder_stays_small(build, tmp_path):
    result = Recording(tmp_path / "many.plait")
    recorder = subprocess.Popen(
        [PLAIT, "record", "-q", *EXACT, "-o", result.path, build.program("allocations.c"), "100000000"]
    )
    _, status, usage = os.wait4(recorder.pid, 0)
    start = time.monotonic()
    subprocess.run([PLAIT, "report", result.path], check=True, capture_output=True)
    print(f"\nA summary in {time.monotonic() - start:.2f} s")
    print(f"The recorder used {usage.ru_maxrss >> 10} MiB, and wrote {result.path.stat().st_size >> 10} KiB")

    assert status == 0 and not any(result.totals["lost"].values())
    assert result.selected("function=churn")["allocations"] == 100_000_000
    assert usage.ru_maxrss < 300 << 10
