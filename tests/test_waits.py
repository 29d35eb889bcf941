"""The threading analysis, on programs that time their own waits."""

import functools
import sys

import pytest
from support import interpreters
from support.plait import PROGRAMS, ROOT, names, plait

PARTS = "cpu_s", "gil_wait_s", "lock_wait_s", "io_wait_s", "sleep_s", "runnable_s", "other_s"


@pytest.fixture
def record(record):
    return functools.partial(record, options=["-a", "threading"])


def near(seconds):
    return pytest.approx(seconds, rel=0.05)


def rows_in(result, function, *options):
    return [row for row in result.rows("waits", *options) if row["function"] == function]


def test_locks_queues_a_socket_and_a_sleep(record, python):
    result = record([python, PROGRAMS / "timed_waits.py"])
    took, rows = result.answer["took"], result.rows("waits", "--filter=thread=MainThread")

    def only(function, **fields):
        """The one wait there, with its share of the waits for the GIL that follow."""
        here = [row for row in rows if row["function"] == function]
        (row,) = [row for row in here if row["wait_kind"] != "gil" and fields.items() <= row.items()]
        gil = sum(row["wait_s"] for row in here if row["wait_kind"] == "gil")
        assert row["count"] == 8 and not row["idle"] and row["wait_s"] / 8 <= row["max_s"] < row["wait_s"]
        return row, gil

    found = {
        "hold_first": only("take_first", released_by="hold_first"),
        "hold_second": only("take_second", released_by="hold_second"),
        "feed_first": only("get", released_by="feed_first"),
        "feed_second": only("get", released_by="feed_second"),
        "receive": only("receive", wait_kind="io", object=f"socket to 127.0.0.1:{result.answer['port']}"),
        "nap": only("nap", wait_kind="sleep"),
    }
    for name, (row, gil) in found.items():
        assert 0.95 * took[name] - gil - result.answer["delayed"][name] <= row["wait_s"] <= took[name], name
    assert len({row["object_id"] for row, _ in found.values()}) == 6
    assert found["hold_first"][0]["object"].startswith("Lock at timed_waits.py:")
    assert found["feed_first"][0]["object"].startswith("Queue at timed_waits.py:")

    threads = result.rows("threads")
    assert all(sum(row[part] for part in PARTS) == pytest.approx(row["life_s"]) for row in threads)
    assert threads[0]["thread"] == "MainThread" and threads[0]["other_s"] < 0.05 * threads[0]["life_s"]
    assert result.warnings == []


def test_a_mutex_in_c_and_calls_that_keep_their_ways(record, build):
    result = record([build.program("native_waits.c")])
    (row,) = rows_in(result, "waiter")

    assert (row["wait_s"], row["count"], row["released_by"]) == (near(result.answer), 10, "holder")
    assert row["object"].startswith("mutex at native_waits.c:") and row["released_by_tid"] != row["pid"]
    assert not any(row["unfinished"] for row in result.rows("waits"))


HOG = """
    import threading, time
    def hog():
        while not done: sum(range(2000))
    def victim():
        start, cpu = time.monotonic(), time.thread_time()
        for _ in range(80): time.sleep(0.001)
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

    assert gil["wait_s"] + waits["sleep"]["wait_s"] == near(result.answer)
    assert gil["wait_s"] > 70 * 0.005 and gil["released_by"] == "hog"
    assert holder["function"] == "hog" and holder["blocked_others_s"] == pytest.approx(gil["wait_s"], rel=0.2)
    assert (
        holder["blocked_others_s"]
        <= holder["held_s"]
        <= threads["hog"]["gil_held_s"]
        <= threads["hog"]["life_s"]
    )


def test_a_call_that_sleeps_with_the_gil_is_blamed(record):
    result = record("""
        import ctypes, threading, time
        def rude(): ctypes.PyDLL(None).usleep(300_000)
        def other():
            while not done: time.sleep(0.001)
        done = False
        threading.Thread(target=other).start()
        rude()
        done = True
    """)
    holder = result.rows("gil")[0]
    assert (holder["function"], holder["held_s"], holder["blocked_others_s"]) == (
        "rude",
        pytest.approx(0.3, rel=0.2),
        pytest.approx(0.3, rel=0.2),
    )


def test_no_gil_is_invented(record):
    result = record(HOG, python=interpreters.find("3.14t"))
    assert result.rows("gil") == [] and {
        (row["gil_wait_s"], row["gil_held_s"]) for row in result.rows("threads")
    } == {(0, 0)}


def test_a_deadlock_shows_both_threads_locks_and_lines(record, python):
    result = record(
        """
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
        """,
        python=python,
        options=["-a", "threading", "--duration=1500ms", "--kill"],
        status=None,
    )
    stuck = [row for row in result.rows("waits", "--group-by=thread") if row["unfinished"]]

    assert {(row["thread"], row["function"], row["line"]) for row in stuck} == {
        ("MainThread", "forward", 7),
        ("other", "backward", 11),
    }
    assert len({row["object_id"] for row in stuck}) == 2 and all(row["wait_s"] > 0.5 for row in stuck)
    frames = result.stacks("line=11", frames="python", options=["--metric=wait"])[0]
    assert names(frames)[0].endswith("_bootstrap") and "still waiting" in result.text("waits")
    assert "[unwind failed]" not in names(result.stacks("line=7", options=["--metric=wait"])[0])


def test_a_flood_of_short_waits_is_thinned_and_keeps_its_sums(record):
    result = record("""
        import json, time
        def often(): time.sleep(0.00001)
        def seldom(): time.sleep(0.0003)
        took = {often: 0, seldom: 0}
        for i in range(40000):
            function = seldom if i % 10 == 0 else often
            start = time.monotonic() - time.thread_time()
            function()
            took[function] += time.monotonic() - time.thread_time() - start
        print(json.dumps({function.__name__: seconds for function, seconds in took.items()}))
    """)
    (often,), (seldom,) = rows_in(result, "often"), rows_in(result, "seldom")

    assert often["wait_s"] + seldom["wait_s"] == pytest.approx(sum(result.answer.values()), rel=0.15)
    assert seldom["wait_s"] / often["wait_s"] == pytest.approx(
        result.answer["seldom"] / result.answer["often"], rel=0.25
    )
    assert result.path.stat().st_size < 1_000_000


def test_waits_have_ranges_and_metrics_and_idle_ones_come_last(record, package):
    result = record("""
        import asyncio, concurrent.futures, time, work
        from plait import nvtx
        def fetch(): time.sleep(0.5)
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
    for metric, whole in ("wait", totals["wait_s"]), ("wall", totals["wait_s"] + totals["cpu_s"]):
        assert sum(row["self"] for row in result.rows("hotspots", f"--metric={metric}")) == pytest.approx(
            whole
        )
        assert sum(row["value"] for row in result.rows("timeline", f"--metric={metric}")) == pytest.approx(
            whole
        )
    assert names(result.stacks("function=fetch", options=["--metric=wait"])[0])[-2:] == ["fetch", "[sleep]"]


def test_a_result_without_waits_says_how_to_get_them(record):
    result = record([sys.executable, "-c", "pass"], options=[])
    for arguments in ["threads"], ["waits"], ["gil"], ["hotspots", "--metric=wall"]:
        assert "-a threading" in plait("report", *arguments, result.path, status=1).stderr
    assert result.totals["wait_s"] is None


def test_the_example_of_the_manual(record):
    result = record([sys.executable, ROOT / "examples/contended.py"])
    first = result.rows("waits")[0]
    finding = next(row for row in result.rows("summary") if " waited " in row["title"])

    assert (first["function"], first["released_by"], first["object"]) == (
        "look_up",
        "look_up",
        "Lock at contended.py:19",
    )
    assert "Lock at contended.py:19" in finding["title"] and " × Future at" in result.text("waits")  # noqa: RUF001
