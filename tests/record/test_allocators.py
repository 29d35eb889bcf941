"""The wrappers of the allocators: beside other allocators, and where a program could notice them."""

import ctypes.util
import subprocess
import sys

import pytest
from support.memory import EXACT, MIB, SAMPLED, has_about, in_both_modes, sums_by_function
from support.plait import AGENT, PROGRAMS, lacking


@pytest.fixture(params=["c", "jemalloc", "tcmalloc_minimal", "mimalloc"])
def allocator(request):
    """The words that run a command with each allocator in turn."""
    library = ctypes.util.find_library(request.param) or lacking(f"lib{request.param}")
    return ["env", f"LD_PRELOAD={library}"]


def sizes(sums):
    return sums["allocated_bytes"] // MIB, sums["live_bytes"] // MIB


@in_both_modes
def test_each_entry_point_counts_once_and_failures_not_at_all(record, build, allocator, mode):
    command = [
        *allocator,
        build.program("allocations.c"),
        "every_entry_point",
        "array",
        "failures",
        "mappings",
    ]
    sums = sums_by_function(record(command, options=mode), "--no-inline")

    assert sizes(sums["every_entry_point"]) == (7, 0)
    assert sizes(sums["array"]) == (3, 2)
    assert sizes(sums["failures"]) == (2, 1)
    assert sizes(sums["mappings"]) == (18, 13)


@in_both_modes
def test_new_and_delete(record, build, allocator, mode):
    throws = [] if "mimalloc" in allocator[1] else ["throw"]  # which aborts there if it was built as C
    result = record(
        [*allocator, build.program("operators.cpp", "-std=c++17", compiler="c++"), *throws], options=mode
    )

    assert sizes(result.selected("function=every_operator")) == (6, 1)
    assert sizes(result.selected("function=after_exception")) == (len(throws), len(throws))


def test_python_on_each_allocator(record, allocator):
    result = record([*allocator, sys.executable, PROGRAMS / "sizes.py", "200000"], options=EXACT)
    expected = result.answer

    assert has_about(sums_by_function(result)["medium_bytes"], "live", expected["medium_bytes"])
    assert result.selected("process=python*")["peak_bytes"] == pytest.approx(
        expected["floats"] + expected["medium_bytes"] + expected["large_bytes"], rel=0.1
    )


def test_a_library_keeps_the_new_that_it_brings(record, build, script):
    library = build.library("operators.cpp", "-std=c++17", "-DOWN_OPERATORS", compiler="c++")
    command = [
        sys.executable,
        script("import sys, work\nwork.answer(work.load(sys.argv[1]).every_operator())"),
        library,
    ]
    result = record(command, options=SAMPLED)

    assert result.answer == int(subprocess.check_output(command)) > 0
    assert sizes(result.selected("function=every_operator")) == (6, 1)


def test_a_library_that_is_bound_past_the_agent_is_left_alone(record, build):
    program = """
        import ctypes, os, sys
        library = ctypes.CDLL(sys.argv[1], os.RTLD_DEEPBIND)
        library.every_entry_point(), library.failures()
        def make(): return bytes(5_000_000)
        kept = make()
    """
    result = record(program, build.library("allocations.c"), options=EXACT)

    assert sums_by_function(result)["make"]["live_bytes"] == pytest.approx(5_000_000, rel=0.01)


def test_the_first_allocation_may_come_from_inside_a_lock_of_libc(record, build):
    command = ["timeout", "-s", "KILL", "60", "env", f"LD_PRELOAD={build.library('locale_first.c')}", "true"]

    assert record(command, options=SAMPLED).totals["exit_code"] == 0


def test_a_program_with_its_own_malloc_gets_a_warning(record, build):
    own = build.program("allocations.c", "-l:libjemalloc_pic.a", "-lm", name="own_malloc")
    fixed = build.program("allocations.c", "-no-pie", "-fno-pie", name="not_pie")

    assert [code for code, _ in record([own, "leak"], options=SAMPLED).warnings] == ["own_allocator"]
    assert record([fixed, "leak"], options=SAMPLED).warnings == []


@in_both_modes
def test_children_forked_among_allocating_threads_have_their_own_blocks_only(record, build, mode):
    result = record([build.program("allocations.c"), "forks"], options=mode)
    sums = sums_by_function(result)
    children = result.rows("memory", "--group-by=pid", "--filter=function=in_child", "--limit=0")

    assert sizes(sums["forks"]) == (8, 8) and sums["forks"]["freed_bytes"] < MIB
    assert (sums["in_child"]["allocations"], sums["in_child"]["allocated_bytes"]) == (200, 200 * MIB)
    assert [(row["allocations"], row["live_bytes"]) for row in children] == [(1, MIB)] * 200
    assert result.totals["peak_bytes"] < 30 * MIB  # a child's blocks go with it
    assert not any(result.totals["lost"].values())


def test_libraries_with_thread_locals_come_and_go_among_threads(record, build):
    program = """
        import _ctypes, ctypes, sys, threading
        def use(path):
            for _ in range(50):
                library = ctypes.CDLL(path)
                thread = threading.Thread(target=library.use_thread_local)
                thread.start()
                thread.join()
                _ctypes.dlclose(library._handle)
        threads = [threading.Thread(target=use, args=(path,)) for path in sys.argv[1:]]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
    """
    libraries = [
        build.library("thread_local.c", f"-DSIZE={size}", name=f"libtls{size}.so") for size in (1, 2, 3)
    ]
    rows = record(program, *libraries, options=EXACT).rows("memory", "--filter", "function=use_thread_local")

    assert {
        row["module"]: row["allocated_bytes"] // (50 * MIB)
        for row in rows
        if row["function"] == "use_thread_local"
    } == {f"libtls{size}.so": size for size in (1, 2, 3)}


@in_both_modes
def test_threads_with_little_stack(record, build, mode):
    assert record([build.program("small_stacks.c")], options=mode).totals["exit_code"] == 0


def test_the_usual_agent_wraps_no_allocator():
    exported = subprocess.check_output(["nm", "-D", "--defined-only", AGENT], text=True).split()

    assert "pthread_create" in exported and not {"malloc", "free", "mmap", "_Znwm"} & set(exported)
