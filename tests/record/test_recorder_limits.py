"""The recorder lives within the limits that it shares with the program, and never deserts the program."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import interpreters
from support.plait import PLAIT, Recording, wait_until

POOL = """
    import os, sys, time, work
    started, has_started = os.pipe()
    may_end, let_end = os.pipe()
    for _ in range(int(sys.argv[1])):
        if not os.fork():
            os.close(let_end)
            work.spin(0.02)
            os.write(has_started, b".")
            os.read(may_end, 1)
            os._exit(0)
    for _ in range(int(sys.argv[1])):
        os.read(started, 1)
    time.sleep(0.3)
    os.close(let_end)
    for _ in range(int(sys.argv[1])):
        os.wait()
    sys.exit(7)
"""


def record_under(limit, *command, status):
    words = ["prlimit", limit, PLAIT, "record", "-q", "-a", "all", "-o", "r.plait", *command]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, "")
    return Recording(Path("r.plait"), done)


@pytest.mark.parametrize("limit", [f"--as={1 << 30}", "--nofile=64"])
def test_a_large_pool_is_recorded_whole(script, limit):
    result = record_under(limit, interpreters.find("system"), script(POOL), "100", status=7)
    waiters = {row["pid"] for row in result.rows("waits", "--group-by=pid", "--limit=0")}

    assert result.totals["processes"] == len(waiters) == 101
    assert result.totals["complete"] and result.warnings == []
    assert result.cpu("function=spin") > 100 * 0.02 / 2


def test_more_libraries_than_descriptors_keep_their_names(script, build):
    library = build.library("plugin.c").read_bytes()
    for number in range(40):
        Path(f"lib{number}.so").write_bytes(library)
    program = script("""
        import ctypes
        for number in range(40):
            ctypes.CDLL(f"./lib{number}.so").plugin(ctypes.c_double(0.02))
    """)

    result = record_under("--nofile=48", sys.executable, program, status=0)
    rows = result.rows("hotspots", "--limit=0")

    assert result.warnings == []
    assert len({row["module"] for row in rows if row["function"] == "plugin"}) > 30


@pytest.mark.usefixtures("package")
def test_a_recorder_without_memory_still_waits_for_the_program(record):
    result = record(
        """
        import os, resource, sys, work
        from plait import nvtx
        work.until_plait_reads()
        work.spin(0.1)
        plait = os.getppid()
        resource.prlimit(plait, resource.RLIMIT_AS, (80 << 20, 80 << 20))
        while "--after-failure" not in open(f"/proc/{plait}/cmdline").read():
            for _ in range(1000):
                nvtx.mark(os.urandom(2000).hex())
        print("finished")
        sys.exit(7)
        """,
        status=7,
        timeout=40,
    )

    assert result.done.stdout == "finished\n" and "out of memory" in result.done.stderr
    assert "out of memory" in dict(result.warnings)["recorder_failed"]
    assert not result.totals["complete"]


@pytest.mark.parametrize("failure", ["fault", "abort", "exit"])
def test_a_recorder_that_crashes_still_passes_signals_and_the_status_on(script, build, failure):
    program = script("""
        import ctypes, signal, work
        PR_SET_PDEATHSIG = 1
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        for _ in range(1200):
            work.spin(0.1)
    """)
    environment = {**os.environ, "LD_PRELOAD": build.library("failing_library.c"), "FAILURE": failure}
    command = [PLAIT, "record", "-o", "r.plait", sys.executable, program]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            wait_until(lambda: "--after-failure" in Path(f"/proc/{recorder.pid}/cmdline").read_text())
        finally:
            recorder.terminate()
        message = recorder.stderr.read()

    assert recorder.returncode == -signal.SIGTERM
    assert message.startswith("plait: r.plait is incomplete: ")
    assert "rest of its run is missing" in dict(Recording("r.plait").warnings)["recorder_failed"]
