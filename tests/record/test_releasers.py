"""Who ends a wait, when that is another process, or a thread that only passes a result on."""

import pytest
from support import interpreters

PROCESSES = """
import json, multiprocessing, os, sys, time
def decode(): time.sleep(0.1)
def hold(lock, ready):
    with lock:
        ready.set()
        time.sleep(0.6)
def produce(queue):
    for _ in range(5): queue.put(decode())
def answer(pipe):
    time.sleep(0.5)
    pipe.send(0)
def linger(): time.sleep(0.5)

def take(lock):
    with lock: pass
def consume(queue):
    for _ in range(5): queue.get()
def receive(pipe): pipe.recv()
def join(process): process.join()

def start(target, *arguments):
    process = context.Process(target=target, args=arguments)
    process.start()
    pids[target.__name__] = process.pid
    return process

if __name__ == "__main__":
    context, pids = multiprocessing.get_context(sys.argv[1]), {}
    lock, ready, queue, (here, there) = context.Lock(), context.Event(), context.Queue(), context.Pipe()
    start(hold, lock, ready), ready.wait(), take(lock)
    start(produce, queue), consume(queue)
    start(answer, there), receive(here)
    join(start(linger))
    print(json.dumps(pids))
"""


def longest_in(result, function):
    return max(
        (row for row in result.rows("waits") if row["function"] == function), key=lambda row: row["wait_s"]
    )


@pytest.mark.parametrize(("version", "method"), [("3.8", "fork"), ("3.12", "spawn"), ("3.14t", "forkserver")])
def test_locks_queues_and_pipes_of_multiprocessing(record, version, method):
    result = record(PROCESSES, method, python=interpreters.find(version))
    expected = [
        ("take", "multiprocessing.Lock at", "hold", "hold"),
        ("consume", "multiprocessing.Queue at", "decode", "produce"),
        ("receive", "socket at", "answer", "answer"),
    ]
    if method != "forkserver":  # whose children are not the program's
        expected.append(("join", "child process at", "linger", "linger"))
    for waiter, label, function, process in expected:
        row = longest_in(result, waiter)
        assert row["object"].startswith(label)
        assert (row["released_by"], row["released_by_pid"]) == (function, result.answer[process]), waiter


def test_futures_pools_and_joins_go_to_the_work(record, python):
    result = record(
        """
        import concurrent.futures as futures, multiprocessing, queue, threading, time
        def prepare(): time.sleep(0.05)
        def compute(): time.sleep(0.4)
        def job(_=None):
            prepare()
            compute()
            prepare()
        def thread_pool():
            with futures.ThreadPoolExecutor(1) as pool: pool.submit(job).result()
        def process_pool():
            with multiprocessing.get_context("fork").Pool(1) as pool: pool.map(job, [0])
        def join():
            thread = threading.Thread(target=job)
            thread.start()
            thread.join()
        def simple():
            results = queue.SimpleQueue()
            threading.Thread(target=lambda: results.put(job())).start()
            results.get()
        process_pool(), thread_pool(), join(), simple()
        """,
        python=python,
    )
    for waiter in "thread_pool", "process_pool", "join":
        assert longest_in(result, waiter)["released_by"] == "compute", waiter
    row = longest_in(result, "simple")
    assert row["released_by"].endswith("<lambda>") and row["meanwhile"] == "compute"
    assert row["object"].startswith("SimpleQueue at")


def test_a_named_lock_among_thousands_keeps_its_releaser(record):
    program = PROCESSES.replace(
        "    start(hold,", "    others = [context.Lock() for _ in range(1500)]\n    start(hold,"
    )
    result = record(program, "fork")

    assert longest_in(result, "take")["released_by"] == "hold"
