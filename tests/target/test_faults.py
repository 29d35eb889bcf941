"""Hostile conditions. The program finishes with its own result, and what plait lost is shown."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support import interpreters
from support.attaching import started
from support.plait import PLAIT, PROGRAMS, Recording

pytestmark = pytest.mark.usefixtures("package")
PROGRAM = """
    import os, threading, time, work, zlib
    print(os.getpid(), flush=True)
    sums = []
    def add_up(seed):
        work.spin(0.1)
        sums.append(zlib.crc32(b"".join(bytes([seed]) * size for size in range(2000))))
    threads = [threading.Thread(target=add_up, args=(seed,)) for seed in (1, 2)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    if not os.fork():
        work.spin(0.1), os._exit(5)
    work.answer([sorted(sums), os.wait()[1], sum(os.times()[:4])])
"""


@pytest.fixture
def program(script):
    """Its command, and its answer without plait."""
    command = [interpreters.find("system"), script(PROGRAM)]
    return command, json.loads(subprocess.check_output(command).splitlines()[-1])[:2]


def check_under(prefix, program, inner=(), executable=PLAIT, **keywords):
    command, expected = program
    words = [*prefix, executable, "record", "-q", "-a", "all", "-o", "r.plait", *inner, *command]
    done = subprocess.run(words, capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stderr
    result = Recording(Path("r.plait"), done)
    totals = result.totals

    assert result.answer[:2] == expected and totals["complete"]
    assert totals["cpu_s"] == pytest.approx(result.answer[2], abs=0.1)
    assert result.cpu("function=spin") > 0.2 or (totals["unsampled_s"] > 0.05 and result.warnings)
    return result


@pytest.mark.parametrize(
    "limit", ["--nofile=32", "--sigpending=0", "--sigpending=2", "--as=1500000000", "--memlock=0"]
)
def test_low_limits_on_both(program, limit):
    check_under(["prlimit", limit], program)


@pytest.mark.parametrize("limit", ["--nofile=5", "--as=250000000", "--stack=200000"])
def test_lower_limits_on_the_program(program, limit):
    check_under([], program, inner=["prlimit", limit])


def test_perf_ptrace_and_memory_reads_are_forbidden(program, build):
    assert check_under([build.program("without_calls.c")], program).cpu("function=spin") > 0.2


def test_a_tiny_dev_shm(program):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this machine does not permit namespaces")
    mount = 'mount -t tmpfs -o size=4k none /dev/shm && exec "$@"'
    assert check_under([*unshare, "sh", "-c", mount, "sh"], program).warnings == []


def test_an_ordinary_user(program, monkeypatch):
    (python, source), expected = program
    with tempfile.TemporaryDirectory() as home:
        for folder in "bin", "lib":
            shutil.copytree(PLAIT.parents[1] / folder, Path(home, folder))
        shutil.copy(source, home), shutil.copy(PROGRAMS / "work.py", home)
        os.chmod(home, 0o777)
        monkeypatch.chdir(home)
        user = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
        result = check_under([], ([python, source.name], expected), executable="bin/plait", **user)
        assert result.warnings == []


@pytest.mark.parametrize("victim", ["recorder", "program"])
def test_a_kill_at_any_moment(program, victim):
    command, expected = program
    for moment in [random.Random(seed).uniform(0, 0.3) for seed in range(5)]:
        with started([PLAIT, "record", "-q", "--force", "-a", "all", "-o", "r.plait", *command]) as recorder:
            pid = int(recorder.stdout.readline())
            time.sleep(moment)
            with contextlib.suppress(ProcessLookupError):
                os.kill(recorder.pid if victim == "recorder" else pid, signal.SIGKILL)
            printed, status = recorder.stdout.read(), recorder.wait()
        report = Recording(Path("r.plait")).report("summary")

        if victim == "recorder":
            assert json.loads(printed)[:2] == expected
            assert report["totals"]["complete"] or "incomplete" in [its["code"] for its in report["warnings"]]
        else:
            assert report["totals"]["complete"] and report["totals"]["signal"] == (-status or None)


def test_a_stopped_recorder_holds_the_program_up_only_briefly(record):
    result = record("""
        import os, signal, work
        from plait import nvtx
        os.kill(os.getppid(), signal.SIGSTOP)
        for number in range(1_500_000): nvtx.push_range("tick", payload=number), nvtx.pop_range()
        os.kill(os.getppid(), signal.SIGCONT)
    """)
    report = result.report("ranges")
    lost, warned = report["totals"]["lost"]["ranges"], [warning["code"] for warning in report["warnings"]]
    assert report["rows"][0]["count"] + lost == 1_500_000 and ("lost_ranges" in warned) == bool(lost)


def test_two_thousand_threads(record):
    result = record("""
        import os, threading, work
        threading.stack_size(256 << 10)
        gate = threading.Barrier(2001)
        def run(): sum(range(2000)), gate.wait()
        threads = [threading.Thread(target=run) for _ in range(2000)]
        [thread.start() for thread in threads], gate.wait(), [thread.join() for thread in threads]
        work.answer(sum(os.times()[:2]))
    """)
    totals = result.totals
    assert totals["threads"] == 2001 and totals["cpu_s"] == pytest.approx(result.answer, rel=0.1, abs=0.05)


def test_five_thousand_short_children(record):
    result = record("""
        import os, work
        failures = sum(os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)[1] for _ in range(5000))
        work.answer([failures, sum(os.times()[:4])])
    """)
    totals = result.totals
    assert result.answer[0] == 0 and totals["cpu_s"] == pytest.approx(result.answer[1], rel=0.05)
    assert totals["processes"] > 4900 or result.warnings


def test_a_new_thread_local_does_not_wait_for_a_thread_that_lists_the_libraries(record, build):
    """threadpoolctl lists them with a Python callback, which needs the GIL while it has the loader's list."""
    result = record(
        """
        import ctypes, faulthandler, greenlet, sys, threading, work
        count = ctypes.PyDLL(sys.argv[1]).count_on_this_thread
        is_listing, is_done = threading.Event(), threading.Event()
        visit = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: is_listing.set() or is_done.wait())
        lister = threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=(visit, None))
        def child(): work.spin(0.1)
        def parent(): greenlet.greenlet(child).switch()

        faulthandler.dump_traceback_later(60, exit=True)
        lister.start(), is_listing.wait()
        work.answer(count())
        parent()
        is_done.set(), lister.join()
        """,
        build.library("thread_local_object.cpp", compiler="c++"),
    )

    assert result.answer == 1
    assert result.cpu("function=parent") >= result.cpu("function=child") > 0
