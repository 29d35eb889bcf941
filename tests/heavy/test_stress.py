"""`make test-stress`: a million samples of tiny calls, on the versions whose frames are least tidy."""

import pytest
from support import interpreters
from support.call_graph import TINY_CALLS, impossible_stacks
from support.plait import has_perf_events


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_a_million_samples_give_no_crash_and_no_impossible_stack(record, version):
    if not has_perf_events():
        pytest.skip("this kernel does not permit perf events, so a million samples would take over an hour")
    result = record([interpreters.find(version), TINY_CALLS, "140"], options=["--interval", "100us"])
    totals = result.totals
    print(f"\n{version}: {totals['samples']} samples, {result.path.stat().st_size} bytes")

    assert totals["samples"] >= 1_000_000
    assert impossible_stacks(result) == []
