"""The time for which gevent's greenlets are suspended. The tolerances are those of the tests of tasks."""

import math
import os
from pathlib import Path

import pytest
from support.attaching import attached, in_both_ways, running, started
from support.plait import PLAIT, Recording, names, wait_until
from support.tasks import ask, longest_gap, wall

pytestmark = pytest.mark.usefixtures("looks")

MANY = """
    from gevent import monkey; monkey.patch_all()
    import gevent, json, looks, random, sys, time
    took = {"query": 0, "upload": 0}

    def timed(name, seconds):
        began = time.monotonic()
        time.sleep(seconds)
        took[name] += time.monotonic() - began
    def query(): timed("query", random.uniform(0.05, 0.15))
    def upload(): timed("upload", random.uniform(0.1, 0.5))
    def request(): query(), upload()
    def client():
        end = time.monotonic() + 2
        while time.monotonic() < end or not looks.has_seen("timed"):
            gevent.spawn(request).join()

    looks.before_greenlets(gevent.sleep)
    gevent.joinall([gevent.spawn(client) for _ in range(500)])
    looks.after_greenlets(gevent.sleep)
    print(json.dumps(took))
"""


def test_wall_time_by_line_among_a_thousand_greenlets(record, libraries_python):
    result = record(MANY, python=libraries_python)

    took, totals, gap_s = result.answer, wall(result, "task=request"), longest_gap(result)
    ((samples,),) = ask(result, "select sum(samples) from task_waits where function = 'timed'")
    noise_s = 4 * sum(took.values()) / math.sqrt(samples)
    for function in "query", "upload":
        assert totals[function] == pytest.approx(took[function], abs=noise_s + 2 * gap_s * 500)
    for frames in result.stacks("function=upload", "task=request", options=["--metric=wait"]):
        assert names(frames)[:4] == ["[task]", "request", "upload", "timed"]
        assert names(frames)[-1] in ("[await]", "[loop wait]")
    assert "greenlets_missing" not in dict(result.warnings)


def test_a_wait_is_in_its_ranges_and_a_busy_greenlet_holds_up_the_others(record, libraries_python, package):
    program = """
        import gevent, gevent.event, greenlet, looks, work
        from plait import nvtx
        done = gevent.event.Event()
        @nvtx.annotate
        def handler(): done.wait()
        def bystander(): done.wait()
        def overdue(): gevent.sleep(0.01)
        def yielding():
            while not done.is_set(): gevent.sleep(0)
        def render(): work.spin(0.5)
        def hog():
            render(), greenlet.greenlet(work.spin).switch(0.5)
            while not looks.has_seen("overdue"): work.spin(0.05)
            done.set()
        looks.before_greenlets(gevent.sleep)
        with nvtx.annotate("all"):
            gevent.joinall([gevent.spawn(f) for f in (handler, bystander, overdue, yielding, hog)])
    """
    result = record(program, python=libraries_python)

    inside, everywhere = wall(result, "range=handler"), wall(result, "range=all")
    assert "handler" in inside and "bystander" not in inside
    assert {"<module>", "handler", "bystander", "overdue", "yielding"} <= set(everywhere)
    queued = wall(result, "function=[loop wait]")
    assert queued["overdue"] > 0.5 * everywhere["overdue"] and "yielding" in queued
    assert "handler" not in queued
    # A greenlet does not wait while its child works for it.
    assert "hog" not in wall(result, "function=[await]")
    assert result.cpu("task=hog", "function=render") == pytest.approx(result.cpu("function=render"))
    assert result.cpu("function=render") > 0


def test_a_greenlet_that_waits_for_work_is_idle(record, libraries_python):
    program = """
        from gevent import monkey; monkey.patch_all()
        import concurrent.futures, gevent, gevent.lock, gevent.pool, looks, queue, threading
        from gevent.event import AsyncResult, Event
        from gevent.queue import Channel, Empty, Queue
        from installed import fetch

        class Jobs(Queue): pass
        def holding(item):
            jobs = Queue()
            jobs.put(item)
            return jobs
        taken = gevent.lock.Semaphore(0)

        def idle_in_get(): Jobs().get()
        def idle_with_timeout(): Queue().get(timeout=1000)
        def idle_in_channel(): Channel().get()
        def idle_in_event(): Event().wait()
        def idle_in_pipeline(): Queue().put(str(Queue().get()))
        def idle_in_patched_queue(): queue.Queue().get()
        def idle_in_patched_event(): threading.Event().wait()
        def idle_in_block():
            with gevent.lock.Semaphore(): Queue().get()
        def idle_in_loop():
            for job in holding(1): pass

        def busy_in_put(): Channel().put(holding(1).get())
        def busy_in_result(): AsyncResult().get()
        def busy_in_semaphore(): taken.wait()
        def busy_in_future(): concurrent.futures.Future().result()
        def busy_in_library(): fetch()
        def busy_with_job():
            for job in holding(1):
                with taken: pass
        def busy_with_results():
            for job in holding(1000):
                for _ in gevent.pool.Pool().imap(gevent.sleep, [job]): pass
        def busy_after_timeout():
            try: print(1, 2, 3, 4, Queue().get(timeout=0.001))
            except Empty: taken.acquire()
        def busy_in_sleep(): gevent.sleep(1000)

        names = [name for name in globals() if name.startswith(("idle_", "busy_"))]
        greenlets = [gevent.spawn(globals()[name]) for name in names]
        gevent.sleep(0.01), gevent.sleep(0.01)
        looks.before_greenlets(gevent.sleep)
        print(len(names))
    """
    library = Path("site-packages")
    library.mkdir()
    (library / "installed.py").write_text("from gevent.queue import Queue\ndef fetch(): Queue().get()\n")
    result = record(
        program, python=libraries_python, env={**os.environ, "PYTHONPATH": str(library.absolute())}
    )

    # The first looks can come before a greenlet has reached its last wait.
    ((settled_s,),) = ask(result, "select min(time_s) from task_waits where function = 'before_greenlets'")
    rows = result.rows("tasks", f"--time={settled_s + 0.1}:")
    found = {(row["task"], row["idle"]) for row in rows if (row["task"] or "").startswith(("idle_", "busy_"))}
    assert found == {(task, task.startswith("idle_")) for task, _ in found} and len(found) == result.answer


def test_the_first_greenlet_may_come_long_after_the_import(record, libraries_python):
    program = """
        import gevent, looks, time
        def late():
            while not looks.has_seen("late"): gevent.sleep(0.05)
        end = time.monotonic() + 6
        while time.monotonic() < end: time.sleep(0.002)
        gevent.spawn(late).join()
    """
    result = record(program, python=libraries_python)

    assert "late" in wall(result, "function=[await]") and "greenlets_missing" not in dict(result.warnings)


def test_a_forked_child_and_a_second_thread_have_their_own_greenlets(script, libraries_python):
    program = script("""
        import gevent, os, threading
        def until_done():
            while not os.path.exists("done"): gevent.sleep(0.05)
        def inherited(): until_done()
        def threaded(): until_done()
        def start_hub(): gevent.spawn(threaded).join()
        waiting = gevent.spawn(inherited)  # the program's first greenlet
        gevent.sleep(0)
        if not (child := os.fork()):
            gevent.reinit(), waiting.join(), os._exit(0)
        print(child, flush=True)
        thread = threading.Thread(target=start_hub, name="second")
        thread.start(), waiting.join(), thread.join(), os.waitpid(child, 0)
    """)
    result = Recording(Path("result.plait"))
    with started([PLAIT, "record", "-q", "-o", result.path, "--", libraries_python, program]) as recorder:
        try:
            child = int(recorder.stdout.readline())
            threads = "select distinct tid from task_waits group by tid having count(distinct time_s) > 5"
            wait_until(lambda: len(ask(result, threads)) == 3)
        finally:
            Path("done").touch()
        assert recorder.wait() == 0

    in_thread, in_child = wall(result, "thread=second"), wall(result, f"pid={child}")
    assert "threaded" in in_thread and "inherited" not in in_thread
    assert "inherited" in in_child and "threaded" not in in_child


@in_both_ways
def test_an_attach_finds_greenlets_that_were_there_before(script, libraries_python, way):
    program = script("""
        import gevent, gevent.server
        def parked(): gevent.sleep(1000)
        greenlets = [gevent.spawn(parked) for _ in range(100)]
        gevent.spawn(print, flush=True)
        gevent.server.StreamServer(("127.0.0.1", 0), print).serve_forever()
    """)
    with running([libraries_python, program]) as target, attached(target.pid, *way) as result:
        wait_until(lambda: len(ask(result, "select distinct time_s from task_waits")) > 10)

    rows = {row["function"]: row for row in result.rows("hotspots", "--metric=wall")}
    # The main greenlet has waited for as long as each of the others, but only for clients.
    serving = rows["BaseServer.serve_forever"]
    assert serving["idle_total"] == serving["total"] and rows["parked"]["idle_total"] == 0
    assert rows["parked"]["total"] == pytest.approx(100 * serving["total"], rel=0.2)
    assert "greenlets_missing" not in dict(result.warnings)
