"""The workers of OpenMP and OpenBLAS, under the stack and ranges of the thread that they work for."""

import os
import platform

import pytest
from support.plait import names

pytestmark = [
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="pools do not spin or start on one CPU"),
    pytest.mark.usefixtures("numpy_in_page_cache"),
]
TWO_THREADS = {"OPENBLAS_NUM_THREADS": "2"}


@pytest.fixture
def team(build):
    return build.library("team.c", "-fopenmp")


def test_matrix_products_are_under_the_calling_line_and_range(record):
    result = record(
        """
        import numpy, nvtx, time
        matrix = numpy.ones((700, 700))
        def multiply():
            while time.thread_time() < 2: matrix @ matrix
        with nvtx.annotate("multiply"): multiply()
        """,
        env={**os.environ, **TWO_THREADS},
    )
    under_both = "range=multiply", "function=multiply", "line=5"

    assert result.cpu(*under_both) > 0.95 * result.cpu("during=multiply") > 0
    assert result.cpu(*under_both, "thread!=MainThread") > 0.3 * result.cpu(*under_both)
    frames = names(result.stacks("thread!=MainThread", "function=*gemm_kernel*")[0])
    assert frames[:2] == ["<module>", "multiply"] and "[parallel]" in frames and result.warnings == []


def test_each_openmp_team_works_for_its_own_thread(record, team):
    result = record(
        """
        import nvtx, sys, threading, work
        team = work.load(sys.argv[1])
        def first():
            with nvtx.annotate("first"): team.even(work.seconds(0.3))
        def second():
            with nvtx.annotate("second"): team.even(work.seconds(0.6))
        threading.Thread(target=first).start()
        second()
        """,
        team,
    )
    for name, seconds in ("first", 0.3), ("second", 0.6):
        workers = result.cpu(
            f"function={name}", f"range={name}", "thread!=MainThread", "thread!=Thread-*", "module=libteam.so"
        )
        assert workers == pytest.approx(seconds, rel=0.2)
    assert result.warnings == []


def test_a_shared_pool_with_two_callers_says_so(record):
    result = record(
        """
        import numpy, threading, time
        matrix = numpy.ones((900, 900))
        def first():
            while time.monotonic() < end: matrix @ matrix
        def second():
            while time.monotonic() < end: matrix @ matrix
        end = time.monotonic() + 2
        threading.Thread(target=first).start()
        second()
        """,
        env={**os.environ, **TWO_THREADS},
    )
    assert [code for code, _ in result.warnings] == ["ambiguous_caller"]
    for frames in map(names, result.stacks("function=[ambiguous caller]")):
        assert "[parallel]" in frames and not {"first", "second"} & set(frames)


@pytest.mark.parametrize("policy", ["active", "passive"])
def test_spinning_is_not_effective(record, team, policy):
    result = record(
        """
        import sys, work
        def call(): work.load(sys.argv[1]).uneven(work.seconds(1))
        call()
        """,
        team,
        env={**os.environ, "OMP_WAIT_POLICY": policy},
    )
    totals = result.selected("function=call")
    wasted = totals["spin_s"] + totals["overhead_s"]

    assert totals["effective_s"] == pytest.approx(1.1, rel=0.15)
    line = max(result.rows("source", "--function=call"), key=lambda row: row["self"])
    assert line["native"] == pytest.approx(line["self"], rel=0.05)
    if policy == "active":
        assert wasted > 0.2 and (totals["spin_s"] > 0.9 * wasted or platform.machine() != "x86_64")
    else:
        first = result.rows("waits")[0]
        assert wasted < 0.05 and (first["function"], first["wait_kind"]) == ("uneven", "lock")
