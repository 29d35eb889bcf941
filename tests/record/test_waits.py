"""The threading analysis, on programs that time their own waits."""

import os
import signal
import statistics
import subprocess
import sys

import pytest
from support import interpreters
from support.plait import PLAIT, PROGRAMS, ROOT, Recording, names, plait, wait_until

PARTS = "cpu_s", "gil_wait_s", "lock_wait_s", "io_wait_s", "sleep_s", "runnable_s", "other_s"


def undisturbed(rounds):
    """Their sum, without what a hypervisor added to a few: that shows on no clock but the wall's."""
    return sum(min(seconds, statistics.median(rounds)) for seconds in rounds)


def rows_in(result, function, *options):
    return [row for row in result.rows("waits", *options) if row["function"] == function]


def test_locks_queues_a_socket_and_a_sleep(record, python):
    result = record([python, PROGRAMS / "timed_waits.py"])
    rows = result.rows("waits", "--filter=thread=MainThread")

    def follows_waking(row):
        """A woken thread needs the GIL, and in a queue the lock that its waker may still hold."""
        return row["wait_kind"] == "gil" or (row["function"] == "get" and row["object"].startswith("Lock"))

    def only(function, **fields):
        """The one wait there, and the time of the waits that follow it."""
        here = [row for row in rows if row["function"] == function]
        (row,) = [row for row in here if not follows_waking(row) and fields.items() <= row.items()]
        after_s = sum(row["wait_s"] for row in here if follows_waking(row))
        assert row["count"] == 8 and not row["idle"] and row["wait_s"] / 8 <= row["max_s"] < row["wait_s"]
        return row, after_s

    found = {
        "hold_first": only("take_first", released_by="hold_first"),
        "hold_second": only("take_second", released_by="hold_second"),
        "feed_first": only("get", released_by="feed_first"),
        "feed_second": only("get", released_by="feed_second"),
        "receive": only("receive", wait_kind="io", object=f"socket to 127.0.0.1:{result.answer['port']}"),
        "nap": only("nap", wait_kind="sleep"),
    }
    for name, (row, after_s) in found.items():
        took, asleep = zip(*result.answer["rounds"][name], strict=True)
        assert 0.95 * undisturbed(asleep) - after_s <= row["wait_s"] <= sum(took), name
    assert len({row["object_id"] for row, _ in found.values()}) == 6
    assert found["hold_first"][0]["object"].startswith("Lock at timed_waits.py:")
    assert found["feed_first"][0]["object"].startswith("Queue at timed_waits.py:")

    threads = result.rows("threads")
    assert all(sum(row[part] for part in PARTS) == pytest.approx(row["life_s"]) for row in threads)
    assert threads[0]["thread"] == "MainThread" and threads[0]["other_s"] < 0.05 * threads[0]["life_s"]
    assert result.warnings == []


def test_native_objects_and_calls_that_keep_their_ways(record, build):
    result = record([build.program("native_waits.c")])
    rows = rows_in(result, "waiter")

    assert {row["object"].split(" at native_waits.c:")[0] for row in rows} == set(result.answer)
    for kind, took in result.answer.items():
        here = [row for row in rows if row["object"].startswith(kind)]
        assert 0.95 * undisturbed(took) <= sum(row["wait_s"] for row in here) <= 1.001 * sum(took), kind
        assert sum(row["count"] for row in here) == len(took), kind
        assert all(row["released_by"] == "holder" and row["released_by_tid"] != row["pid"] for row in here)
    assert not any(row["unfinished"] for row in result.rows("waits"))
    assert rows_in(result, "wait_for_ever")[0]["wait_s"] > 0.5


HOG = """
    import threading, time
    def hog():
        while not done: sum(range(2000))
    def victim():
        start, cpu = time.monotonic(), time.thread_time()
        for _ in range(150): time.sleep(0.001)
        return time.monotonic() - start - (time.thread_time() - cpu)
    done = False
    thread = threading.Thread(target=hog, name="hog")
    thread.start()
    print(victim())
    done = True
"""


@pytest.mark.parametrize("version", [version for version in interpreters.VERSIONS if "t" not in version])
def test_the_gil_under_a_hog(record, version):
    result = record(HOG, python=interpreters.find(version))
    waits = {row["wait_kind"]: row for row in rows_in(result, "victim")}
    gil, holder = waits["gil"], result.rows("gil")[0]
    threads = {row["thread"]: row for row in result.rows("threads")}

    assert gil["wait_s"] + waits["sleep"]["wait_s"] == pytest.approx(result.answer, rel=0.05)
    assert gil["wait_s"] > 100 * 0.005 and gil["released_by"] == "hog"
    assert holder["function"] == "hog" and holder["blocked_others_s"] == pytest.approx(gil["wait_s"], rel=0.2)
    assert (
        holder["blocked_others_s"]
        <= holder["held_s"]
        <= threads["hog"]["gil_held_s"]
        <= threads["hog"]["life_s"]
    )


def test_a_wait_for_the_gil_inside_an_event_is_not_named_after_the_event(record):
    result = record(HOG.replace("time.sleep(0.001)", "threading.Event().wait(0.001)"))

    assert {row["object"] for row in rows_in(result, "victim") if row["wait_kind"] == "gil"} == {"GIL"}


def test_a_call_that_sleeps_with_the_gil_is_blamed(record):
    result = record("""
        import ctypes, threading, time
        def rude(): ctypes.PyDLL(None).usleep(600_000)
        def other():
            while not done: time.sleep(0.001)
        done = False
        threading.Thread(target=other).start()
        start = time.monotonic()
        rude()
        print(time.monotonic() - start)
        done = True
    """)
    holder = result.rows("gil")[0]
    assert holder["function"] == "rude"
    assert (holder["held_s"], holder["blocked_others_s"]) == pytest.approx((result.answer,) * 2, rel=0.2)


def test_no_gil_is_invented(record):
    result = record(HOG, python=interpreters.find("3.14t"))
    assert result.rows("gil") == [] and {
        (row["gil_wait_s"], row["gil_held_s"]) for row in result.rows("threads")
    } == {(0, 0)}


DEADLOCK = """
import threading
one, two, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def forward():
    with one:
        both.wait()
        with two: pass
def backward():
    with two:
        both.wait()
        with one: pass
threading.Thread(target=backward, name="other").start()
forward()
"""
STUCK = {("MainThread", "forward", 7), ("other", "backward", 11)}


def long_waits(result):
    rows = result.rows("waits", "--group-by=thread")
    return [
        row for row in rows if (row["thread"], row["function"], row["line"]) in STUCK and row["wait_s"] > 0.3
    ]


def test_a_deadlock_shows_both_threads_locks_and_lines(record, python):
    result = record(DEADLOCK, python=python, options=["--duration=2s", "--kill"], status=None)
    stuck = long_waits(result)

    assert len({row["object_id"] for row in stuck}) == 2 and all(row["unfinished"] for row in stuck)
    frames = result.stacks("line=11", frames="python", options=["--metric=wait"])[0]
    assert names(frames)[0].endswith("_bootstrap") and "still waiting" in result.text("waits")
    assert "[unwind failed]" not in names(result.stacks("line=7", options=["--metric=wait"])[0])
    (finding,) = [row for row in result.rows("summary") if row["code"] == "still_waiting"]
    assert all(f"Lock at program.py:{line}" in finding["detail"] for line in (7, 11))


@pytest.mark.parametrize("ending", ["Ctrl-C", "snapshot", "killed recorder"])
def test_a_deadlock_shows_while_it_lasts_and_however_it_ends(script, tmp_path, ending):
    result = Recording(tmp_path / "hung.plait")
    command = [PLAIT, "record", "-q", "-o", result.path, sys.executable, script(DEADLOCK)]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL) as recorder:
        try:
            wait_until(lambda: plait("report", "waits", result.path, status=None).returncode == 0)
            wait_until(lambda: len(long_waits(result)) == 2)
            if ending == "snapshot":
                plait("control", "snapshot", result.path, "-o", "so far.plait")
                result = Recording(tmp_path / "so far.plait")
        finally:
            os.killpg(recorder.pid, signal.SIGINT if ending == "Ctrl-C" else signal.SIGKILL)
    stuck = long_waits(result)

    assert len({row["object_id"] for row in stuck}) == 2 and [row["count"] for row in stuck] == [1, 1]
    assert all(row["wait_s"] < result.totals["elapsed_s"] for row in stuck)
    (finding,) = [row for row in result.rows("summary") if row["code"] == "still_waiting"]
    assert "forward" in finding["detail"] and "backward" in finding["detail"]


def test_workers_that_wait_for_each_other_are_stuck_but_a_daemon_is_not(record):
    program = """
        import queue, sys, threading, time
        def one(): queue.Queue().get()
        def two(): threading.Event().wait()
        threads = [threading.Thread(target=target, daemon=True) for target in (one, two)]
        for thread in threads: thread.start()
        threads[0].join(None if sys.argv[1] == "hang" else 0.5)
        sys.exit(1)
    """
    hung = record(program, "hang", options=["--duration=1500ms", "--kill"], status=None)
    (finding,) = [row for row in hung.rows("summary") if row["code"] == "still_waiting"]

    assert (
        "3 threads" in finding["title"]
        and "Queue at" in finding["detail"]
        and "Event at" in finding["detail"]
    )
    assert "still_waiting" not in [row["code"] for row in record(program, "exit", status=1).rows("summary")]


def test_shells_signals_and_children_are_objects_of_their_own(record):
    result = record("""
        import os, select, signal, socket, subprocess, threading
        def shell(): os.system("sleep 0.2")
        def signalled(): signal.sigtimedwait([signal.SIGUSR1], 0.2)
        def first(): subprocess.run(["sleep", "0.2"])
        def second(): subprocess.run(["sleep", "0.2"])
        def selected():
            with socket.create_server(("127.0.0.1", 0)) as server:
                threading.Timer(0.3, socket.create_connection, [server.getsockname()]).start()
                select.select([server], [], [])
        shell(), signalled(), first(), second(), selected()
    """)
    rows = {
        name: max(rows_in(result, name), key=lambda row: row["wait_s"])
        for name in ("shell", "signalled", "first", "second", "selected")
    }

    assert all(row["wait_s"] > 0.1 for row in rows.values()) and rows["signalled"]["wait_kind"] == "sleep"
    assert rows["first"]["object_id"] != rows["second"]["object_id"]
    assert rows["selected"]["object"].startswith("socket at 127.0.0.1:")


def test_long_waits_that_no_wrapper_sees_are_found_from_outside(record):
    result = record("""
        import ctypes, os, threading, time
        libc = ctypes.CDLL(None)
        libc.fdopen.restype = ctypes.c_void_p
        def connect(): return os.open("fifo", os.O_RDONLY)
        def buffered(fd): libc.fgetc(ctypes.c_void_p(libc.fdopen(fd, b"r")))
        def other():
            time.sleep(1)
            with open("fifo", "w") as fifo:
                time.sleep(1)
                fifo.write(".")
        os.mkfifo("fifo")
        threading.Thread(target=other).start()
        start = time.monotonic()
        buffered(connect())
        print(time.monotonic() - start)
    """)
    rows = [
        row
        for row in result.rows("waits")
        if row["function"] in ("connect", "buffered") and row["wait_kind"] == "io"
    ]

    assert [(row["object"].endswith("fifo"), row["count"]) for row in rows] == [(True, 1)] * 2
    assert 1 < sum(row["wait_s"] for row in rows) < result.answer


@pytest.mark.parametrize("version", ["system", "3.13"])
def test_a_call_that_blocks_after_a_run_of_quick_ones(record, version):
    result = record(
        """
        import os, threading, time
        source, sink = os.pipe()
        def flood():
            for _ in range(2000): os.read(source, os.write(sink, b"."))
        def block(): os.read(source, 1)
        def hang(): os.read(source, 1)
        def later():
            while not flooded: time.sleep(0.05)
            time.sleep(0.3)
            os.write(sink, b".")
        def doomed():
            flood()
            hang()
        flooded = False
        threading.Thread(target=later).start()
        flood()
        flooded, start = True, time.monotonic()
        block()
        print(time.monotonic() - start, flush=True)
        threading.Thread(target=doomed, daemon=True).start()
        time.sleep(1)
        """,
        python=interpreters.find(version),
    )
    rows = {row["function"]: row for row in result.rows("waits") if row["wait_kind"] == "io"}

    assert (rows["block"]["count"], rows["block"]["released_by"]) == (1, "later")
    assert 0.2 < rows["block"]["wait_s"] <= result.answer and rows["hang"]["unfinished"]
    assert "flood" not in rows or rows["flood"]["wait_s"] < rows["block"]["wait_s"] / 2


def test_a_flood_of_short_waits_is_thinned_and_keeps_its_sums(record):
    result = record("""
        import json, resource, time
        def often(): time.sleep(0.00001)
        def seldom(): time.sleep(0.0003)
        took = {often: 0, seldom: 0}
        for i in range(40000):
            function = seldom if i % 10 == 0 else often
            start = time.monotonic() - time.thread_time()
            function()
            took[function] += time.monotonic() - time.thread_time() - start
        switches = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        print(json.dumps({"often": took[often], "seldom": took[seldom], "switches": switches}))
    """)
    (often,), (seldom,) = rows_in(result, "often"), rows_in(result, "seldom")

    assert often["wait_s"] + seldom["wait_s"] == pytest.approx(
        result.answer["often"] + result.answer["seldom"], rel=0.15
    )
    assert seldom["wait_s"] / often["wait_s"] == pytest.approx(
        result.answer["seldom"] / result.answer["often"], rel=0.25
    )
    assert often["estimated"] and often["count"] + seldom["count"] == pytest.approx(
        result.answer["switches"], rel=0.2
    )
    assert result.path.stat().st_size < 1_000_000


def test_waits_have_ranges_and_metrics_and_idle_ones_come_last(record, package):
    result = record("""
        import asyncio, concurrent.futures, time, work
        from plait import nvtx
        def fetch(): time.sleep(0.55)
        def compute(): work.spin(0.004)
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            pool.submit(int).result()
            for step in range(60):
                with nvtx.annotate("step", payload=step):
                    compute()
                    if step == 41: fetch()
            asyncio.run(asyncio.sleep(0.6))
    """)
    assert result.ranges()["step"]["wait_s"] == result.selected("range=step")["wait_s"] >= 0.49
    first = result.rows("outliers", "--range=step")[0]
    assert (first["function"], first["state"]) == ("fetch", "sleep")

    rows = result.rows("waits")
    assert rows[0]["function"] == "fetch" and sum(row["idle"] and row["wait_s"] > 0.59 for row in rows) == 2
    totals = result.totals
    waits_s = totals["wait_s"] + result.report("hotspots", "--metric=wait")["totals"]["task_wait_s"]
    for metric, whole in ("wait", waits_s), ("wall", waits_s + totals["cpu_s"]):
        assert sum(row["self"] for row in result.rows("hotspots", f"--metric={metric}")) == pytest.approx(
            whole
        )
        assert sum(row["value"] for row in result.rows("timeline", f"--metric={metric}")) == pytest.approx(
            whole
        )
        assert result.rows("hotspots", f"--metric={metric}")[0]["function"] == "fetch"
        assert names(result.stacks(options=[f"--metric={metric}"])[0])[-2] == "fetch"
    assert names(result.stacks("function=fetch", options=["--metric=wait"])[0])[-2:] == ["fetch", "[sleep]"]


def test_a_result_without_waits_says_how_to_get_them(record):
    result = record([sys.executable, "-c", "pass"], options=["-a", "hotspots"])
    for arguments in ["threads"], ["waits"], ["gil"], ["hotspots", "--metric=wall"]:
        assert "-a threading" in plait("report", *arguments, result.path, status=1).stderr
    assert result.totals["wait_s"] is None


def test_the_analysis_of_waits_also_goes_by_that_name(record):
    result = record([sys.executable, "-c", "pass"], options=["-a", "waits"])

    assert result.totals["wait_s"] is not None


def test_the_example_of_the_manual(record):
    result = record([sys.executable, ROOT / "examples/contended.py"])
    first = result.rows("waits")[0]
    (finding,) = [row for row in result.rows("summary") if row["code"] == "contended_lock"]

    assert (first["function"], first["released_by"], first["meanwhile"]) == ("look_up", "look_up", "load")
    assert first["object"] == "Lock at contended.py:19" and first["object"] in finding["title"]
    assert " × Future" in result.text("waits")  # noqa: RUF001
