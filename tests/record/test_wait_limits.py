"""Where plait cannot see a wait, the result says so."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.plait import PLAIT, Recording


def codes(result):
    return [code for code, _ in result.warnings]


def test_short_sleeps_that_pass_no_wrapper(record):
    result = record("""
        import ctypes, platform
        libc, nanosleep = ctypes.CDLL(None), {"x86_64": 35, "aarch64": 101}[platform.machine()]
        for _ in range(300): libc.syscall(nanosleep, (ctypes.c_long * 2)(0, 10_000_000), None)
    """)

    assert codes(result) == ["unexplained_time"] and "MainThread" in result.warnings[0][1]
    assert result.report("summary", "--filter=function=nothing")["warnings"] == []


def test_long_stays_in_the_schedulers_queue_are_runnable_time(record):
    # Beside its children on one CPU, the meek parent waits for some tenths of a second at a time.
    result = record("""
        import os, time
        def run_delay(): return int(open("/proc/self/schedstat").read().split()[1]) / 1e9
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        end = time.monotonic() + 2
        for _ in range(2):
            if not os.fork():
                while time.monotonic() < end: pass
                os._exit(0)
        os.nice(19)
        before = run_delay()
        while time.monotonic() < end: pass
        print(os.getpid(), run_delay() - before, flush=True)
        os.wait(), os.wait()
        os._exit(0)
    """)
    pid, delay_s = result.done.stdout.split()
    (parent,) = [row for row in result.rows("threads") if row["tid"] == int(pid)]

    assert parent["runnable_s"] > 0.95 * float(delay_s) > 1
    assert "unexplained_time" not in codes(result)


def test_a_process_that_may_not_be_read(script, tmp_path):
    program = script("""
        import ctypes, threading, time
        ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        time.sleep(1)
    """)
    result = Recording(tmp_path / "closed.plait")
    without_rights = ["setpriv", "--bounding-set", "-sys_ptrace"] if os.geteuid() == 0 else []

    command = [PLAIT, "record", "-q", "-o", result.path, "--", sys.executable, program]
    subprocess.run([*without_rights, *command], check=True)

    assert "waits_unreadable" in codes(result)


def test_more_threads_than_can_be_watched(record):
    result = record("""
        import ctypes
        libc = ctypes.CDLL(None)
        attributes, thread = ctypes.create_string_buffer(64), ctypes.c_ulong()
        libc.pthread_attr_init(attributes), libc.pthread_attr_setstacksize(attributes, 1 << 18)
        barrier = ctypes.create_string_buffer(64)
        libc.pthread_barrier_init(barrier, None, 4201)
        meet = libc.pthread_barrier_wait
        for _ in range(4200):
            assert libc.pthread_create(ctypes.byref(thread), attributes, meet, barrier) == 0
        meet(barrier)
    """)

    assert "too_many_threads" in codes(result)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="pools do not start on one CPU")
def test_a_blas_without_symbols(record, tmp_path):
    import numpy

    (library,) = Path(numpy.__file__).parents[1].glob("numpy.libs/lib*openblas*")
    stripped = tmp_path / library.name
    stripped.write_bytes(library.read_bytes().replace(b".symtab\0", b".hidden\0"))
    result = record(
        """
        import ctypes, sys, time
        ctypes.CDLL(sys.argv[1])
        import numpy
        matrix = numpy.ones((700, 700))
        while time.thread_time() < 0.7: matrix @ matrix
        """,
        stripped,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "2", "LD_LIBRARY_PATH": str(library.parent)},
    )

    assert "spin_unknown" in codes(result)
