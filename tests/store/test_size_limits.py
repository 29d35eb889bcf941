"""Bounds on a result: --data-limit, --keep-last and --exclude-program."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest
from support.attaching import running
from support.plait import PLAIT, PROGRAMS, Recording, plait

pytestmark = pytest.mark.usefixtures("package")


def test_the_recording_ends_at_the_data_limit_and_the_program_runs_on(record):
    source = """
        import os, random, subprocess, sys, time
        from plait import nvtx
        while subprocess.run([sys.argv[1], "control", "status"], capture_output=True).returncode == 0:
            for _ in range(2000): nvtx.mark("noise", payload=random.getrandbits(62))
            time.sleep(0.02)
        print("ran to its end")
    """
    result = record(source, PLAIT, options=["--data-limit=400K", "--no-children"])

    assert result.done.stdout == "ran to its end\n" and result.totals["complete"]
    assert [code for code, _ in result.warnings] == ["data_limit"]
    assert 300 << 10 < result.path.stat().st_size < 1 << 20 and len(result.events("name")) > 5000


LEAKY = """
    import sys, time, work
    from plait import nvtx
    def leak(): return bytearray(30_000_000)
    def borrow(): return bytearray(20_000_000)
    def early(): work.spin(0.3)
    def late(): work.spin(0.2)
    with nvtx.annotate("whole"):
        kept, borrowed = leak(), borrow()
        with nvtx.annotate("early"): early()
        for _ in range(25): bytearray(1_000_000), nvtx.mark("tick"), time.sleep(0.1)
        del borrowed
        print(flush=True), sys.stdin.readline()
        with nvtx.annotate("late"): late()
"""


def check_only_the_leak_is_left(result):
    live = {row["function"]: row["live_bytes"] for row in result.rows("memory")}
    assert live["leak"] == pytest.approx(30e6, rel=0.01) and live.get("borrow", 0) == 0
    assert result.cpu("function=early") == 0 and "early" not in result.ranges() and "whole" in result.ranges()
    assert "kept_last" in dict(result.warnings) and result.totals["elapsed_s"] == pytest.approx(1.5, abs=0.01)


def test_keep_last_drops_what_is_old_but_no_live_block(script):
    command = [PLAIT, "record", "-q", "-o", "run.plait", "-a", "all", "--keep-last=1.5s"]
    with running([*command, sys.executable, script(LEAKY)]) as process:
        plait("control", "snapshot", "run.plait", "-o", "so-far.plait")
        assert process.communicate("\n")[1] == "" and process.returncode == 0
    result = Recording("run.plait")

    check_only_the_leak_is_left(Recording("so-far.plait"))
    check_only_the_leak_is_left(result)
    assert max(row["value"] for row in result.rows("timeline", "--metric=heap")) >= 30e6
    assert result.cpu("function=late") > 0.05


def test_keep_last_changes_nothing_in_a_shorter_run(record):
    result = record("import work; work.spin(0.2)", options=["--keep-last=1m"])
    assert result.cpu("function=spin") == pytest.approx(0.2, abs=0.03) and result.warnings == []


def test_the_events_that_keep_last_holds_do_not_grow(script):
    source = """
        import random, time
        from plait import nvtx
        for _ in range(100):
            for _ in range(1000): nvtx.mark("noise", payload=random.getrandbits(62))
            time.sleep(0.04)
    """
    plait("record", "-q", "-o", "run.plait", "--keep-last=500ms", sys.executable, script(source))
    assert 0 < len(Recording("run.plait").events("name")) <= 14_000
    assert os.stat("run.plait").st_size < 100_000 * 8 * 0.7


def test_keep_last_drops_old_pauses(record):
    source = """
        import time, work
        from plait import nvtx
        end = time.monotonic() + 4.5
        while time.monotonic() < end:
            with nvtx.annotate("step"): time.sleep(0.002)
            with nvtx.annotate("rest"): time.sleep(0.002)
    """
    result = record(source, options=["--keep-last=500ms", "--capture-range=step"])
    with closing(sqlite3.connect(result.path)) as file:
        first_ns, count = file.execute("SELECT min(end_ns), count(*) FROM pauses").fetchone()

    assert first_ns > 3.9e9 and result.ranges()["step"]["count"] == pytest.approx(count, abs=2)


def test_a_program_can_be_excluded_with_its_children(record, script):
    script("import work; work.spin(0.1)", "child.py")
    command = f"{sys.executable} child.py; env {sys.executable} child.py; true"
    result = record(["sh", "-c", command], options=["--exclude-program=env"])
    assert result.cpu("function=spin") == pytest.approx(0.1, abs=0.03) and result.warnings == []


def test_a_span_that_was_discarded_says_so(record):
    result = record("import time; time.sleep(0.5)", options=["--keep-last=100ms"])
    assert "was discarded" in plait("report", "ranges", result.path, "--time=0:0.1", status=1).stderr


def test_no_old_process_stays_while_the_recording_runs(script):
    program = script("""
        import os, time
        for _ in range(40):
            if not os.fork(): time.sleep(0.1), os._exit(0)
            os.wait()
        print(flush=True), input()
    """)
    with running(
        [PLAIT, "record", "-q", "-o", "run.plait", "-a", "all", "--keep-last=300ms", sys.executable, program]
    ):
        plait("control", "snapshot", "run.plait", "-o", "so-far.plait")
    with closing(sqlite3.connect("so-far.plait")) as file:
        assert file.execute("SELECT min(id) FROM processes WHERE id > 1").fetchone()[0] > 20


def test_threads_and_processes_that_come_and_go_leave_nothing_behind(record):
    result = record(
        [sys.executable, PROGRAMS / "churning.py", "7", "0"], options=["-a", "all", "--keep-last=300ms"]
    )
    rounds, failures = result.answer
    with closing(sqlite3.connect(result.path)) as file:
        for table in "threads", "processes", "contexts", "objects":
            kept, made = file.execute(f"SELECT count(*), max(id) FROM {table}").fetchone()
            assert made >= rounds and kept < made * (0.8 if table == "objects" else 0.5), table
    leaks = {row["function"]: row["live_bytes"] for row in result.rows("memory", "--metric=live")}

    assert failures == 0 and leaks["leak"] == pytest.approx(40e6, rel=0.01)
    assert all(row["pid"] and row["tid"] for row in result.rows("events"))
    assert all(row["object"] for row in result.rows("waits")) and result.cpu("range=request") > 0


EVER_NEW = """
    import random, sys, threading, time, work
    from plait import nvtx
    def left(path): return descend(path)
    def right(path): return descend(path)
    def arrive(): bytes(600_000), work.spin(0.001)
    def descend(path): return (left, right)[path & 1](path >> 1) if path else arrive()
    def leak(): return bytearray(30_000_000)
    def sleep_through(done):
        with nvtx.annotate("first and last"): done.wait()
    def hoard(): kept.append(bytearray(1_000_000))
    with nvtx.annotate("start"): kept = [leak()]
    done = threading.Event()
    threading.Thread(target=sleep_through, args=[done]).start()
    # No step is quicker than the pace, so the last seconds have few of them however busy the machine was.
    for number in range(2400):
        step_end = time.monotonic() + 0.0065
        with nvtx.annotate(f"step {number}"): descend(random.getrandbits(30))
        for part in range(10): nvtx.mark(f"part {number}.{part}")
        if number % 50 == 0: hoard()
        time.sleep(max(step_end - time.monotonic(), 0))
    done.set()
    work.answer([number, len(kept) - 1])
"""


def test_stacks_and_names_that_are_never_seen_again_are_dropped(record):
    result = record(EVER_NEW, options=["-a", "all", "--keep-last=1s"])
    steps, hoarded = result.answer
    with closing(sqlite3.connect(result.path)) as file:
        for query in [
            "SELECT sum(count), max(first + count) FROM stacks",
            "SELECT count(*), max(id) FROM labels",
            "SELECT count(*), max(id) FROM contexts",
        ]:
            kept, made = file.execute(query).fetchone()
            assert made >= steps / 2 and kept < made * 0.6, query
    live = {(row["function"]): row["live_bytes"] for row in result.rows("memory", "--metric=live")}
    from_start = result.rows("memory", "--metric=live", "--filter=range=start")
    stacks = [
        [frame["function"] for frame in row["frames"]] for row in result.rows("stacks", "--frames=python")
    ]

    assert live["leak"] == pytest.approx(30e6, rel=0.01) and live["hoard"] == pytest.approx(
        hoarded * 1e6, rel=0.1
    )
    assert from_start[0]["function"] == "leak" and "[unknown]" not in live
    assert {"first and last", f"step {steps}"} <= set(result.ranges())
    assert all(row["name"].split()[0] in ("step", "part", "first") for row in result.rows("events"))
    assert result.cpu("range=step *") >= result.cpu("function=spin") > 0
    assert all(stack[0] == "<module>" for stack in stacks if "spin" in stack)
    assert result.rows("waits", "--filter=function=sleep_through", "--filter=range=first and last")
