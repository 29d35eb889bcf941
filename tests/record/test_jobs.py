"""Work that a line gives to a pool of Python threads is under that line, and in its ranges."""

import sys
from pathlib import Path

import pytest
from support import interpreters
from support.attaching import INJECTED, READ_ONLY, attached, record_from_gate, running
from support.plait import names, share_of

WORKER = "[worker thread]"


def paths(result, *filters, metric="cpu"):
    """The value of each stack, by the names of the program's own functions in it and of its markers."""
    options = ["--metric", metric, *(f"--filter={text}" for text in filters)]
    sums = {}
    for row in result.rows("stacks", *options):
        own = [
            frame["function"]
            for frame in row["frames"]
            if frame["function"] in (WORKER, "[truncated]") or Path(frame["file"] or "").name == "program.py"
        ]
        path = " ".join(name for name in own if name != "<module>")
        sums[path] = sums.get(path, 0) + row["value"]
    return sums


WAYS_TO_SUBMIT = """
    import asyncio, concurrent.futures, threading, work
    pool = concurrent.futures.ThreadPoolExecutor(3)
    def first_job(): work.spin(0.1)
    def mapped_job(_): work.spin(0.04)
    def loop_job(): work.spin(0.1)
    def thread_job(): work.spin(0.1)
    def left_job(): work.spin(0.01)
    def right_job(): work.spin(0.01)
    def inner_job(): work.spin(0.1)
    def outer_job(): pool.submit(inner_job).result()

    def first(): pool.submit(first_job).result()
    def mapping(): list(pool.map(mapped_job, range(3)))
    async def in_executor(): await asyncio.get_running_loop().run_in_executor(None, loop_job)
    async def to_thread(): await asyncio.to_thread(thread_job)
    def left():
        for _ in range(10): pool.submit(left_job).result()
    def right():
        for _ in range(10): pool.submit(right_job).result()
    def nesting(): pool.submit(outer_job).result()

    first(), mapping(), nesting(), asyncio.run(in_executor()), asyncio.run(to_thread())
    threads = [threading.Thread(target=target) for target in (left, right)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
"""
SUBMITTED = {
    f"first {WORKER} first_job",
    f"mapping {WORKER} mapped_job",
    f"in_executor {WORKER} loop_job",
    f"to_thread {WORKER} thread_job",
    f"left {WORKER} left_job",
    f"right {WORKER} right_job",
    f"nesting {WORKER} outer_job {WORKER} inner_job",
}


@pytest.mark.parametrize("version", [*interpreters.VERSIONS[1:], "system"])
def test_every_sample_of_a_job_is_under_its_submitter(record, version):
    result = record(WAYS_TO_SUBMIT, python=interpreters.find(version))

    assert set(paths(result, "function=spin")) == SUBMITTED
    assert result.warnings == []


def test_lines_get_the_cpu_time_that_their_jobs_measure(record):
    result = record(
        """
        import concurrent.futures, work
        pool = concurrent.futures.ThreadPoolExecutor(2)
        def job(seconds): return work.timed(work.spin, seconds)
        large = small = 0
        for _ in range(4):
            large += pool.submit(job, 0.21).result()
            small += pool.submit(job, 0.09).result()
        work.answer([large, small])
        """
    )
    large_s, small_s = result.answer
    by_line = {}
    for row in result.rows("stacks", "--frames=user", "--group-by=line", "--filter=function=job"):
        line = row["frames"][0]["line"]
        by_line[line] = by_line.get(line, 0) + row["value"]
    samples = result.selected("function=job")["samples"]

    assert set(by_line) == {7, 8}
    assert by_line[7] / sum(by_line.values()) == share_of(large_s / (large_s + small_s), samples)
    # On a busy machine some of a worker's time can be unsampled, and then belongs to no line.
    missed_s = result.cpu("function=[unsampled]", "thread=ThreadPoolExecutor*")
    assert sum(by_line.values()) + missed_s >= 0.95 * (large_s + small_s)
    assert sum(by_line.values()) == pytest.approx(result.cpu("function=job"))


def test_the_first_job_is_followed_if_the_second_worker_takes_it(record):
    result = record(
        """
        import concurrent.futures, threading, work
        is_preparing, is_overtaken, is_done = threading.Event(), threading.Event(), threading.Event()
        def prepare():
            if not is_preparing.is_set(): is_preparing.set(), is_overtaken.wait()
        def early_job(): work.spin(0.1), is_overtaken.set(), is_done.wait()
        def late_job(): work.spin(0.1), is_done.set()

        pool = concurrent.futures.ThreadPoolExecutor(2, initializer=prepare)
        def early(): pool.submit(early_job), is_preparing.wait()
        def late(): pool.submit(late_job).result()
        early(), late()
        """
    )

    assert set(paths(result, "function=spin")) == {f"early {WORKER} early_job", f"late {WORKER} late_job"}


def test_an_injected_agent_follows_pools_that_start_later(script):
    result = record_from_gate([sys.executable, script(WAYS_TO_SUBMIT)], INJECTED)

    assert set(paths(result, "function=spin")) == SUBMITTED


RUNNING_POOL = """
    import concurrent.futures, sys, work
    pool = concurrent.futures.ThreadPoolExecutor(1)
    def job(): work.spin(0.3)
    def request(): pool.submit(job).result()
    pool.submit(int).result()
    work.until_others_block()
    print("ready", flush=True)
    while sys.stdin.readline():
        request()
        print("done", flush=True)
"""


def record_one_request(target, way):
    with attached(target.pid, *way) as result:
        print(file=target.stdin, flush=True)
        assert target.stdout.readline() == "done\n"
    return paths(result, "function=spin")


def test_a_running_pool_is_followed_by_each_injection_and_not_from_outside(script):
    with running([sys.executable, script(RUNNING_POOL)]) as target:
        from_outside = record_one_request(target, READ_ONLY)
        assert "job" in from_outside and not any(WORKER in path for path in from_outside)
        assert set(record_one_request(target, INJECTED)) == {f"request {WORKER} job"}
        assert set(record_one_request(target, INJECTED)) == {f"request {WORKER} job"}


WAITING_WORKERS = """
    import concurrent.futures, sys, threading, work
    pool = concurrent.futures.ThreadPoolExecutor(3)
    all_run, may_go_on = threading.Barrier(3), threading.Event()
    def old_job(): may_go_on.wait(), work.spin(0.1)
    def left_job(): all_run.wait(), work.spin(0.1)
    def right_job(): all_run.wait(), work.spin(0.1)
    def left(): return pool.submit(left_job)
    def right(): return pool.submit(right_job)
    def look():
        methods = lock.acquire, lock.__enter__
        return methods[0] == methods[1], [(hash(method), method.__hash__()) for method in methods]

    concurrent.futures.wait([pool.submit(all_run.wait) for _ in range(3)])
    old = pool.submit(old_job)
    lock = threading.RLock()
    before = look()
    work.until_others_block()
    print("ready", flush=True)
    sys.stdin.readline()
    jobs = [old, left(), right()]
    all_run.wait(), may_go_on.set(), concurrent.futures.wait(jobs)
    print("done" if look() == before else "changed", flush=True)
    sys.stdin.readline()
"""


@pytest.mark.parametrize("version", ["3.9", "3.13", "3.14t", "3.15"])
def test_workers_that_were_waiting_before_an_injection_are_followed_at_once(script, version):
    with running([interpreters.find(version), script(WAITING_WORKERS)]) as target:
        found = record_one_request(target, INJECTED)

    assert set(found) == {"old_job", f"left {WORKER} left_job", f"right {WORKER} right_job"}


def test_a_job_waits_under_its_submitter_and_its_worker_idles_on_its_own(record, package):
    result = record(
        """
        import concurrent.futures, time, work
        from plait import nvtx
        pool = concurrent.futures.ThreadPoolExecutor(1, "pool")
        def nap(): time.sleep(0.1)
        def later(): time.sleep(0.1)
        def napping(): pool.submit(nap).result()
        def afterwards(): pool.submit(later).result()
        with nvtx.annotate("request"):
            napping()
            work.until_others_block()
        afterwards()
        """
    )

    def waits_for_work(*options):
        rows = result.rows("waits", "--filter=thread=pool_0", *options)
        return [row for row in rows if row["wait_kind"] == "lock" and "SimpleQueue" in row["object"]]

    assert set(paths(result, "function=nap", "range=request", metric="wait")) == {f"napping {WORKER} nap"}
    assert set(paths(result, "function=later", "range!=request", metric="wait")) == {
        f"afterwards {WORKER} later"
    }
    assert {(row["function"], row["idle"]) for row in waits_for_work()} == {("_worker", True)}
    assert waits_for_work("--filter=range=request") == []


def test_a_job_is_in_the_ranges_of_its_submission_and_in_no_later_instance(record, package):
    result = record(
        """
        import asyncio, concurrent.futures, threading, work
        from plait import nvtx
        pool = concurrent.futures.ThreadPoolExecutor(1)
        def awaited_job():
            with nvtx.annotate("inner"): work.spin(0.1)
        def late_job(may_begin):
            may_begin.wait()
            work.spin(0.1)
        def outside_job(): work.spin(0.1)
        def a_job(): work.spin(0.1)
        def b_job(): work.spin(0.1)

        may_begin = threading.Event()
        with nvtx.annotate("step", payload=1):
            pool.submit(awaited_job).result()
            late = pool.submit(late_job, may_begin)
        outside = pool.submit(outside_job)
        with nvtx.annotate("step", payload=2):
            may_begin.set()
            outside.result()

        async def request(name):
            with nvtx.annotate(name): await asyncio.to_thread(globals()[name + "_job"])
        async def main(): await asyncio.gather(request("a"), request("b"))
        asyncio.run(main())
        """
    )

    def jobs_in(*filters):
        return {path.split()[-1] for path in paths(result, "function=spin", *filters)}

    assert jobs_in("range=step") == {"awaited_job", "late_job"}
    assert jobs_in("range=step", "payload=1") == jobs_in("range=inner") == {"awaited_job"}
    assert jobs_in("range=step", "payload=2") == set()
    assert (jobs_in("range=a"), jobs_in("range=b")) == ({"a_job"}, {"b_job"})
    assert result.ranges()["step"]["cpu_s"] == pytest.approx(result.cpu("range=step"))


def test_one_function_allocates_under_each_of_its_submitters(record, package):
    result = record(
        """
        import concurrent.futures
        from plait import nvtx
        pool = concurrent.futures.ThreadPoolExecutor(1)
        def job(mebibytes): return b"x" * (mebibytes << 20)
        def small(): return pool.submit(job, 1).result()
        def large():
            with nvtx.annotate("large"): return pool.submit(job, 3).result()
        for _ in range(100): small(), large()
        """,
        options=["-a", "memory"],
    )
    expected = {f"small {WORKER} job": 100 << 20, f"large {WORKER} job": 300 << 20}

    assert paths(result, "function=job", metric="allocated") == pytest.approx(expected, rel=0.03)
    assert set(paths(result, "function=job", "range=large", metric="allocated")) == {f"large {WORKER} job"}


def test_jobs_that_submit_jobs_without_end_keep_short_stacks(record, package):
    result = record(
        """
        import concurrent.futures, threading, work
        from plait import nvtx
        pool = concurrent.futures.ThreadPoolExecutor(2)
        is_over = threading.Event()
        def last():
            work.spin(0.1)
            is_over.set()
        def link(left):
            with nvtx.annotate("link"): pool.submit(link, left - 1) if left else pool.submit(last)
        def begin():
            with nvtx.annotate("chain"): pool.submit(link, 3000)
        begin()
        is_over.wait()
        """
    )

    assert set(paths(result, "function=spin")) == {f"begin [truncated] {WORKER} link {WORKER} last"}
    assert result.cpu("function=spin", "range=chain") == result.cpu("function=spin")
    assert result.warnings == []


def test_a_long_queue_of_tiny_jobs_keeps_its_submitters_apart(record):
    result = record(
        """
        import concurrent.futures, threading, work
        pool = concurrent.futures.ThreadPoolExecutor(1)
        may_begin = threading.Event()
        def odd_job(number): number % 2000 or work.spin(0.02)
        def even_job(number): number % 2000 or work.spin(0.02)
        def odd(number): pool.submit(odd_job, number)
        def even(number): pool.submit(even_job, number)
        pool.submit(may_begin.wait)
        for number in range(15000): odd(number), even(number)
        may_begin.set()
        pool.shutdown()
        """
    )

    assert set(paths(result, "function=spin")) == {f"odd {WORKER} odd_job", f"even {WORKER} even_job"}
    assert result.warnings == []


def test_a_forked_child_has_its_own_jobs(record):
    result = record(
        """
        import concurrent.futures, os, work
        def job(): work.spin(0.1)
        def request():
            with concurrent.futures.ThreadPoolExecutor(1) as pool: pool.submit(job)
        for turn in range(3):
            if turn == 2 and os.fork(): os.wait()
            else: request()
        """
    )

    assert set(paths(result, "function=spin")) == {f"request {WORKER} job"}
    assert len(result.rows("hotspots", "--group-by=pid", "--filter=function=spin")) == 2


def test_the_program_sees_nothing_of_the_hooks(record, python):
    result = record(
        """
        import concurrent.futures, gc, inspect, queue, traceback, weakref
        class Thing: pass
        def fail(_): raise ValueError
        def look():
            methods = queue.SimpleQueue.put, queue.SimpleQueue.get, queue.SimpleQueue.get_nowait
            return [(id(method), repr(method), str(inspect.signature(method))) for method in methods]

        mine = queue.SimpleQueue()
        listeners, before = {mine.put, mine.get, mine.get_nowait, len}, look()
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            for _ in range(2):
                thing = Thing()
                reference = weakref.ref(thing)
                error = pool.submit(fail, thing).exception()
        assert {frame.name for frame in traceback.extract_tb(error.__traceback__)} == {"run", "fail"}
        del thing, error
        gc.collect()
        assert reference() is None and look() == before
        assert {mine.put, mine.get, mine.get_nowait, len} == listeners
        mine.put(item=1), mine.put(2, False)
        assert (mine.get(timeout=1), mine.get_nowait()) == (1, 2)
        for wrong in mine.put, mine.get_nowait:
            try: wrong()
            except (TypeError, queue.Empty): continue
            raise AssertionError
        """,
        python=python,
    )

    assert result.done.stderr == ""


HOOKED_METHODS = """
    import contextvars, copy, pickle, queue, types, weakref
    mine, context = queue.SimpleQueue(), contextvars.Context()
    def methods():
        of_queue = [mine.put, mine.put_nowait, mine.get, mine.get_nowait]
        return [*of_queue, context.run, contextvars.copy_context, len]
    def look():
        return [
            (
                hash(method), method.__hash__(), type(method).__hash__(method), hash((method,)),
                hash(weakref.ref(method)), hash(types.MethodType(method, mine)),
                [method == other for other in methods()], [method.__eq__(other) for other in kept],
                positions[method], method in frozenset(kept),
                repr(method), method.__doc__, method.__reduce__(), copy.copy(method) is method,
            )
            for method in methods()
        ] + [pickle.dumps(contextvars.copy_context), repr(type(len).__hash__), id(type(len).__hash__)]
    kept = methods()
    positions = {method: position for position, method in enumerate(kept)}
    before = look()
"""


def test_hooked_methods_hash_compare_and_pickle_as_before(record, python):
    result = record(
        HOOKED_METHODS
        + """
    import asyncio, concurrent.futures, work
    def job(): work.spin(0.1)
    async def handle(): await asyncio.get_running_loop().run_in_executor(None, job)
    asyncio.run(handle())
    assert look() == before
    """,
        python=python,
        options=["--range-function", "__main__:handle"],
    )

    assert set(paths(result, "function=spin")) == {f"handle {WORKER} job"}


def test_hooked_methods_stay_the_same_through_an_injection(script):
    rest = """
    print("ready", flush=True)
    input()
    print("done" if look() == before else "changed", flush=True)
    input()
    """
    with running([sys.executable, script(HOOKED_METHODS + rest)]) as target:
        record_one_request(target, INJECTED)


def test_hooked_methods_hash_as_before_in_other_interpreters(record):
    result = record(
        """
        import concurrent.futures, concurrent.interpreters
        LOOK = "import queue; put = queue.SimpleQueue().put; before = hash(put)"
        CHECK = "assert put.__hash__() == hash(put) == before"
        older = concurrent.interpreters.create()
        older.exec(LOOK)
        with concurrent.futures.ThreadPoolExecutor(1) as pool: pool.submit(int)
        newer = concurrent.interpreters.create()
        newer.exec(LOOK)
        for interpreter in older, newer: interpreter.exec(CHECK), interpreter.close()
        """,
        python=interpreters.find("3.14"),
    )

    assert result.done.stderr == ""


def test_all_of_the_first_jobs_of_trio_are_followed(record, libraries_python):
    result = record(
        """
        import threading, trio, work
        all_run = threading.Barrier(2)
        def left_job(): all_run.wait(), work.spin(0.1)
        def right_job(): all_run.wait(), work.spin(0.1)
        async def left(): await trio.to_thread.run_sync(left_job)
        async def right(): await trio.to_thread.run_sync(right_job)
        async def main():
            async with trio.open_nursery() as nursery: nursery.start_soon(left), nursery.start_soon(right)
        trio.run(main)
        """,
        python=libraries_python,
    )

    assert set(paths(result, "function=spin")) == {f"left {WORKER} left_job", f"right {WORKER} right_job"}


@pytest.mark.parametrize("backend", ["asyncio", "uvloop", "trio"])
def test_the_threads_of_anyio_work_under_their_tasks(record, libraries_python, package, backend):
    result = record(
        """
        import anyio, contextvars, sys, work
        from plait import nvtx
        def first_job(): work.spin(0.1)
        def left_job(): work.spin(0.03)
        def right_job(): work.spin(0.03)
        async def first(): await anyio.to_thread.run_sync(first_job)
        async def left(): await anyio.to_thread.run_sync(left_job)
        async def right(): await anyio.to_thread.run_sync(contextvars.Context().run, right_job)
        async def main():
            await first()
            for _ in range(4):
                with nvtx.annotate("both"):
                    async with anyio.create_task_group() as group:
                        group.start_soon(left)
                        group.start_soon(right)
        if sys.argv[1] == "uvloop": anyio.run(main, backend_options={"use_uvloop": True})
        else: anyio.run(main, backend=sys.argv[1])
        """,
        backend,
        python=libraries_python,
    )
    both = {f"left {WORKER} left_job", f"right {WORKER} right_job"}

    assert set(paths(result, "function=spin", "range=both")) == both
    assert set(paths(result, "function=spin", "range!=both")) == {f"main first {WORKER} first_job"}


def test_a_plain_endpoint_of_fastapi_is_under_its_route_and_in_its_request(record, libraries_python, package):
    result = record(
        """
        import asyncio, fastapi, work
        from plait import nvtx
        app = fastapi.FastAPI()
        @app.get("/")
        def endpoint(): work.spin(0.1)
        async def ignore(message=None): return {"type": "http.request"}
        async def request():
            scope = {"type": "http", "method": "GET", "path": "/", "headers": [], "query_string": b""}
            with nvtx.annotate("request"): await app(scope, ignore, ignore)
        async def main(): await asyncio.gather(request(), request())
        asyncio.run(main())
        """,
        python=libraries_python,
    )

    assert set(paths(result, "function=spin")) == {f"request {WORKER} endpoint"}
    assert all("run_endpoint_function" in names(frames) for frames in result.stacks("function=spin"))
    assert result.cpu("function=spin", "range=request") == result.cpu("function=spin")


def test_a_job_from_a_greenlet_is_under_each_of_its_parents(record, libraries_python, package):
    result = record(
        """
        import concurrent.futures, greenlet, work
        from plait import nvtx
        pool = concurrent.futures.ThreadPoolExecutor(1)
        def job(): work.spin(0.06)
        def child(name):
            with nvtx.annotate(name): pool.submit(job).result()
        def left(): greenlet.greenlet(child).switch("left")
        def right(): greenlet.greenlet(child).switch("right")
        for _ in range(2): left(), right()
        """,
        python=libraries_python,
    )

    for name in "left", "right":
        assert set(paths(result, "function=spin", f"range={name}")) == {f"{name} child {WORKER} job"}
