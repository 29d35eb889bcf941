"""Locks keep their ways, and their holders are right however many threads queue."""

import errno
import subprocess

import pytest
from support import interpreters
from support.plait import plait


def test_robust_mutexes_and_a_cancelled_wait(record, build):
    program = build.program("odd_locks.c")
    alone = subprocess.check_output([program], text=True)

    result = record([program])

    assert result.done.stdout == alone and str(errno.ENOTRECOVERABLE) in alone
    rows = {row["function"]: row for row in result.rows("waits")}
    assert rows["wait_for_robust"]["released_by"] == "hold"
    # Samples of the cleanup handler come between this wait and the end of its thread.
    assert rows["wait_until_cancelled"]["wait_s"] > 0.5


QUEUE = """
    import json, sys, threading, time
    lock, threads, began = threading.Lock(), [], {}
    def handle_request():
        began[threading.get_native_id()] = time.monotonic()
        with lock: pass
    def backup():
        with lock:
            for _ in range(int(sys.argv[1])):
                threads.append(threading.Thread(target=handle_request))
                threads[-1].start()
            time.sleep(2)
            return time.monotonic()
    released = backup()
    for thread in threads: thread.join()
    print(json.dumps({tid: released - since for tid, since in began.items()}))
"""


@pytest.mark.parametrize(("version", "waiters"), [("3.12", 16), ("3.12", 400), ("3.13", 16), ("3.14t", 100)])
def test_every_thread_in_a_long_queue_waits_for_the_holder(record, version, waiters):
    result = record(QUEUE, str(waiters), python=interpreters.find(version))
    (row,) = [row for row in result.rows("waits") if row["object"].startswith("Lock at program.py:6")]
    (finding,) = [row for row in result.rows("summary") if row["code"] == "contended_lock"]
    stretches = (
        "SELECT tid, sum(duration_s) FROM waits WHERE function = 'handle_request' AND wait_kind = 'lock' "
        "AND released_by_tid = pid GROUP BY tid"
    )
    lines = plait("query", result.path, stretches, "--format=csv").stdout.splitlines()[1:]
    for_backup = {tid: float(seconds) for tid, seconds in (line.split(",") for line in lines)}

    assert row["released_by"] == "backup" and "backup" in finding["detail"]
    assert for_backup == pytest.approx(result.answer, abs=0.5)


def test_many_short_holds_are_shared_out_by_their_length(record):
    """Each wait spans more releases than it keeps stretches."""
    result = record("""
        import json, threading, time
        lock, holds = threading.Lock(), []
        def take_turn(seconds):
            with lock:
                start = time.monotonic()
                time.sleep(seconds)
                holds.append((threading.get_native_id(), seconds, time.monotonic() - start))
        threads = [threading.Thread(target=take_turn, args=[(0.001, 0.006)[i % 2]]) for i in range(300)]
        with lock:
            for thread in threads: thread.start()
        for thread in threads: thread.join()
        # Each hold keeps all the threads waiting that come after it.
        print(json.dumps([(tid, kind, took * (299 - i)) for i, (tid, kind, took) in enumerate(holds)]))
    """)
    by_holder = (
        "SELECT released_by_tid, sum(wait_s) FROM waits WHERE function = 'take_turn' AND wait_kind = 'lock' "
        "AND released_by_tid != pid GROUP BY 1"
    )
    lines = plait("query", result.path, by_holder, "--format=csv").stdout.splitlines()[1:]
    blamed = {int(tid): float(seconds) for tid, seconds in (line.split(",") for line in lines)}

    for length in 0.001, 0.006:
        holds = {tid: caused for tid, kind, caused in result.answer if kind == length}
        # The time of handing the lock over comes on top, so the holds are a lower bound.
        assert sum(blamed.get(tid, 0) for tid in holds) > 0.85 * sum(holds.values()), length
