"""Each lock is an object of its own, and goes by its class."""

import json
import os

import pytest
from support import interpreters
from support.plait import plait

SHORT_LIVED = """
    import concurrent.futures, os, pathlib, queue, threading, time
    def until_main_sleeps():  # without a GIL it first spins, which takes long on a busy machine
        stat = pathlib.Path(f"/proc/self/task/{os.getpid()}/stat")
        while stat.read_text().rpartition(")")[2].split()[0] != "S": time.sleep(0.001)
    def hold(lock, held):
        with lock:
            held.append(True)
            while not waits: time.sleep(0.001)
            until_main_sleeps(), time.sleep(0.03)
    def against(target, *arguments):
        del waits[:]
        thread = threading.Thread(target=target, args=arguments)
        thread.start()
        return thread
    def contend(lock):
        held = []
        thread = against(hold, lock, held)
        while not held: time.sleep(0.001)
        waits.append(True)
        with lock: thread.join()
    def later(action): return against(lambda: (time.sleep(0.05), until_main_sleeps(), action()))
    def locks(): contend(threading.Lock())
    def rlocks(): contend(threading.RLock())
    def one_lock(): contend(lasting_lock)
    def events():
        event = threading.Event()
        thread = later(event.set)
        event.wait(), thread.join()
    def futures():
        future = concurrent.futures.Future()
        thread = later(lambda: future.set_result(0))
        future.result(), thread.join()
    def one_queue():
        thread = later(lambda: lasting_queue.put(0))
        lasting_queue.get(), thread.join()
    waits, lasting_lock, lasting_queue = [], threading.Lock(), queue.Queue()
    for way in locks, rlocks, one_lock, events, futures, one_queue:
        for _ in range(4): way()
"""


def count_rounds(result, objects):
    """Each round has its own waker. A future's thread waits twice if the waker still holds its lock."""
    query = f"""SELECT count(DISTINCT coalesce(released_by_tid, -time_s)) AS rounds FROM waits
                WHERE tid = pid AND object_id IN ({", ".join(map(str, objects))})"""
    return json.loads(plait("query", result.path, query, "--format", "json").stdout)["rows"][0]["rounds"]


@pytest.mark.parametrize("version", ["system", "3.8", "3.12", "3.13", "3.14t", "3.15"])
def test_objects_at_one_address_are_told_apart(record, version):
    result = record(SHORT_LIVED, python=interpreters.find(version))
    expected = {
        "locks": "Lock",
        "rlocks": "RLock",
        "one_lock": "Lock",
        "events": "Event",
        "futures": "Future",
        "one_queue": "Queue",
    }

    for function, kind in expected.items():
        rows = result.rows("waits", f"--filter=function={function}", "--filter=thread=MainThread")
        rows = [row for row in rows if row["object"].startswith(f"{kind} at")]
        objects = {row["object_id"] for row in rows}
        rounds = count_rounds(result, objects)
        # On a busy machine the other thread can be done before this one waits.
        assert rounds >= 2 and len(objects) == (1 if function.startswith("one_") else rounds), function


@pytest.mark.parametrize("version", ["system", "3.13", "3.14t", "3.15"])
def test_threads_at_one_address_are_told_apart(record, version):
    result = record(
        """
        import resource, threading
        def count_sleeps(): return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        def join_one():
            may_end = threading.Event()
            thread = threading.Thread(target=may_end.wait)
            thread.start()
            enough = count_sleeps() + 6  # on a busy machine a timeout can pass before the thread sleeps
            while count_sleeps() < enough: thread.join(0.01)
            may_end.set()
            thread.join()
        for _ in range(8): join_one()
        """,
        python=interpreters.find(version),
    )
    query = "SELECT DISTINCT object_id FROM waits WHERE tid = pid AND object = 'Thread'"

    assert len(json.loads(plait("query", result.path, query, "--format", "json").stdout)["rows"]) == 8


@pytest.mark.parametrize("version", ["system", "3.14t"])
def test_the_locks_and_semaphores_of_multiprocessing(record, version):
    result = record(
        """
        import multiprocessing, threading
        context = multiprocessing.get_context("fork")
        def take(lock): lock.acquire(timeout=0.03)
        for lock in context.Lock(), context.RLock(), context.Semaphore(2), context.BoundedSemaphore(2):
            lock.acquire(), lock.acquire(False)
            thread = threading.Thread(target=take, args=[lock])
            thread.start(), thread.join()
        """,
        python=interpreters.find(version),
    )
    rows = [row for row in result.rows("waits") if row["function"] == "take" and row["wait_kind"] == "lock"]

    assert {row["object"].split(" at ")[0] for row in rows} == {
        f"multiprocessing.{name}" for name in ("Lock", "RLock", "Semaphore", "BoundedSemaphore")
    }


def test_an_rlock_that_is_never_released(record):
    result = record("""
        import threading, time
        lock = threading.RLock()
        def stuck(): lock.acquire()
        lock.acquire()
        threading.Thread(target=stuck, daemon=True).start()
        time.sleep(1)
    """)

    assert [row["object"] for row in result.rows("waits") if row["unfinished"]] == ["RLock at program.py:4"]


def test_native_objects_at_one_address_are_told_apart(record):
    result = record("""
        import ctypes, time
        libc, memory = ctypes.CDLL(None), ctypes.create_string_buffer(64)
        def soon(): return (ctypes.c_long * 2)(*divmod(time.time_ns() + 50_000_000, 10**9))
        def wait(): libc.sem_timedwait(memory, soon())
        for _ in range(3):
            libc.sem_init(memory, 0, 0)
            wait(), wait()
            libc.sem_destroy(memory)
    """)

    assert len({row["object_id"] for row in result.rows("waits") if row["function"] == "wait"}) == 3


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_the_locks_of_an_interpreter_that_is_loaded_late(record, build, script, version):
    prefix, library = interpreters.shared_library(version)
    program = script("""
        import threading, work
        work.spin(0.3)
        def take(lock): lock.acquire(timeout=0.03)
        locks = threading.Lock(), threading.Lock(), threading.RLock()
        for lock in locks:
            lock.acquire()
            thread = threading.Thread(target=lambda: (take(lock), take(lock)))
            thread.start(), thread.join()
    """)
    result = record(
        [build.program("embedder.c"), library, program],
        env={**os.environ, "PYTHONHOME": str(prefix), "LD_LIBRARY_PATH": str(prefix / "lib")},
    )
    rows = [row for row in result.rows("waits") if row["function"] == "take" and row["wait_kind"] == "lock"]

    kinds = {row["object_id"]: row["object"].split(" at ")[0] for row in rows}
    assert sorted(kinds.values()) == ["Lock", "Lock", "RLock"]


def test_the_gil_of_a_subinterpreter(record):
    result = record(
        '''
        from concurrent import interpreters
        interpreter = interpreters.create()
        interpreter.exec("""if True:
            import threading, time
            def compute():
                while time.thread_time() < 0.4: sum(range(10000))
            threads = [threading.Thread(target=compute) for _ in range(2)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
        """)
        interpreter.close()
        ''',
        python=interpreters.find("3.14"),
    )
    rows = result.rows("waits")
    for_gil = [row for row in rows if row["object"].startswith("GIL of a subinterpreter")]

    assert sum(row["wait_s"] for row in for_gil if not row["idle"]) > 0.3
    assert not any(row["object"].startswith("condition variable") for row in rows)
