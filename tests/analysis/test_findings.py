"""Each diagnosis of the summary fires on the program that is planted for it, and on no other."""

import os
import shlex
import sys

import pytest
from support.plait import PROGRAMS, plait

EVIDENCE = {
    "gil_bound": ["crunch"],
    "contended_lock": ["Lock at planted.py:", "update", "fetch"],
    "io_bound": ["socket to 127.0.0.1:", "download"],
    "oversubscribed": ["threads were ready to run"],
    "serial_phase": ["prepare"],
    "blocked_loop": ["rude", "3 times", "look_up"],
    "waits_for_workers": ["decode"],
    "nothing": [],
}


def diagnoses(result):
    return {
        row["code"]: row
        for row in result.rows("summary")
        if row["code"] in {*EVIDENCE, "still_waiting", "spinning"}
    }


@pytest.mark.parametrize("fault", EVIDENCE)
def test_it_finds_the_planted_fault_and_no_other(record, fault):
    if fault == "serial_phase" and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("on one CPU every phase is serial")
    result = record([sys.executable, PROGRAMS / "planted.py", fault])
    found = diagnoses(result)

    assert set(found) == {fault} - {"nothing"}
    for finding in found.values():
        assert all(words in f"{finding['title']} {finding['detail']}" for words in EVIDENCE[fault]), finding
        assert finding["next_command"] in result.text("summary")
        assert "Nothing to show" not in plait(*shlex.split(finding["next_command"])[1:]).stdout


def test_a_task_that_computes_blocks_its_loop_but_many_short_steps_do_not(record):
    program = """
        import asyncio, sys, work
        async def handle(steps, seconds):
            for _ in range(steps):
                work.spin(seconds)
                await asyncio.sleep(0)
        asyncio.run(handle(int(sys.argv[1]), float(sys.argv[2])))
    """
    assert "handle" in diagnoses(record(program, "2", "0.3"))["blocked_loop"]["title"]
    assert diagnoses(record(program, "600", "0.001")) == {}


def test_the_histogram_of_busy_cpus_covers_the_run(record):
    result = record("""
        import time, work
        work.spin(0.5)
        time.sleep(0.5)
    """)
    report = result.report("utilization")
    rows, totals = report["rows"], report["totals"]

    assert [row["busy_cpus"] for row in rows] == list(range(totals["cpus"] + 1))
    assert sum(row["elapsed_s"] for row in rows) == pytest.approx(totals["elapsed_s"])
    assert rows[0]["elapsed_s"] > 0.45 and not any(row["elapsed_s"] > 0.05 for row in rows[2:])
    assert totals["effective_s"] == totals["cpu_s"] and "Effective CPU use" in result.text("utilization")


def test_a_loop_that_never_polls_again_is_blocked(record):
    result = record(
        """
        import asyncio
        async def frozen():
            while True: pass
        asyncio.run(frozen())
        """,
        options=["--duration=2s", "--kill"],
        status=None,
    )
    assert "frozen" in diagnoses(result)["blocked_loop"]["title"]


def test_helpers_and_listeners_in_the_background_are_no_fault(record):
    result = record("""
        import multiprocessing, socket, threading, time
        if __name__ == "__main__":
            lock = multiprocessing.get_context("spawn").Lock()  # starts the resource tracker
            here, there = socket.socketpair()
            threading.Thread(target=lambda: here.recv(1)).start()
            time.sleep(2)
            there.close()
    """)
    assert diagnoses(result) == {}


def test_a_library_function_in_an_executor_is_work_and_a_semaphore_can_be_contended(record):
    result = record("""
        import concurrent.futures, socket, threading, time
        def limited(_):
            with limit: time.sleep(0.1)
        limit, (here, there) = threading.Semaphore(1), socket.socketpair()
        threading.Timer(0.5, there.send, [b"."]).start()
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            pool.submit(here.makefile("rb").read, 1).result()
            list(pool.map(limited, range(12)))
    """)
    read = max(
        (row for row in result.rows("waits") if row["wait_kind"] == "io"), key=lambda row: row["wait_s"]
    )

    assert read["object"].startswith("socket") and not read["idle"]
    assert "Semaphore at" in diagnoses(result)["contended_lock"]["title"]
