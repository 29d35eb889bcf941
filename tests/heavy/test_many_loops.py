"""Every part of fifty drawn loops gets its true share, however they are sampled."""

import statistics

import pytest
from record.test_fair_shares import check_short_jobs
from support.shares import WAYS, record_loops, standard_errors, unfair


@pytest.mark.parametrize("way", WAYS)
def test_fifty_loops(build, way):
    result = record_loops(build, way, range(50), cpu_seconds=1)
    errors = standard_errors(result)
    spread, worst = statistics.pstdev(errors.values()), max(map(abs, errors.values()))
    print(f"\n{way}: {len(errors)} parts are off by {spread:.2f} standard errors, and at most by {worst:.1f}")

    assert not unfair(errors)


def test_work_in_processes_that_are_shorter_than_an_interval(record):
    """This fails now and then: only the ticks sample short processes, and not always fairly."""
    check_short_jobs(record, "processes")
