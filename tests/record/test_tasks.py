"""The time for which tasks are suspended. Other tests can hold the recorder up, so programs wait for
its looks, and each tolerance allows for the longest time between two of them."""

import json
import math
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import interpreters
from support.attaching import READ_ONLY, children_of, in_both_ways, record_from_gate, running, started
from support.plait import PLAIT, PROGRAMS, Recording, names, plait, wait_until
from support.tasks import ask, longest_gap, wall
from support.viewer import serving

pytestmark = pytest.mark.usefixtures("looks")

MANY = PROGRAMS / "many_tasks.py"


def suspended(result, function, kind=None):
    rows = result.rows("tasks")
    return [row for row in rows if row["function"] == function and kind in (None, row["wait_kind"])]


def check_a_thousand_tasks(result):
    took, totals, gap_s = result.answer, wall(result, "task=client"), longest_gap(result)
    whole_s = took["query"] + took["upload"]
    ((samples, looks),) = ask(
        result,
        "select sum(samples), count(distinct round(time_s, 2)) from task_waits where function = 'upload'",
    )
    assert looks >= 5
    # All tasks begin in `query` at once, and looks cannot tell exactly when they leave it, or end.
    for function in "query", "upload":
        noise_s = 4 * whole_s / math.sqrt(samples)
        assert totals[function] == pytest.approx(took[function], abs=noise_s + 2 * gap_s * 1000)

    lines = result.rows("source", "--function=client", "--metric=wall")
    (upload,) = [line for line in lines if "await upload" in line["text"]]
    assert upload["total"] == pytest.approx(totals["upload"], rel=0.01)
    # Nothing about threads counts the tasks.
    assert result.totals["wait_s"] <= result.totals["elapsed_s"] * result.totals["threads"]
    assert all(row["life_s"] <= result.totals["elapsed_s"] for row in result.rows("threads"))


def test_wall_time_by_line_among_a_thousand_tasks(record, python):
    result = record([python, MANY, "asyncio"])
    check_a_thousand_tasks(result)

    stack = names(result.stacks("function=upload", options=["--metric=wait"])[0])
    assert stack[0] == "<module>" and stack[-1] in ("[await]", "[loop wait]")
    text = " ".join(result.text("hotspots", "--metric=wall").split())
    assert "over all threads and tasks" in text and "not elapsed time" in text


@pytest.mark.parametrize("library", ["uvloop", "trio"])
def test_other_event_loops(record, libraries_python, library):
    check_a_thousand_tasks(record([libraries_python, MANY, library]))


@in_both_ways
def test_attached(way):
    check_a_thousand_tasks(record_from_gate([sys.executable, MANY, "asyncio"], way))


def test_the_first_look_of_an_attach_stands_for_the_time_before_it(script):
    program = script("""
        import asyncio
        async def parked(): await asyncio.Event().wait()
        async def main():
            task = asyncio.create_task(parked())
            await asyncio.sleep(0)
            print(flush=True)
            await asyncio.to_thread(input)
        asyncio.run(main())
    """)
    result = Recording(Path("late.plait").absolute())
    sql = "select time_s, wait_s from task_waits where function = 'parked' order by 1"

    def has_looks():
        done = subprocess.run([PLAIT, "query", result.path, sql, "--format=json"], capture_output=True)
        return done.returncode == 0 and len(json.loads(done.stdout)["rows"]) >= 3

    with running([sys.executable, program]) as target:  # noqa: SIM117
        with started([PLAIT, "record", "-q", "-o", result.path, "--pid", target.pid]) as recorder:
            # The recorder is held up as soon as it has started its watcher, which makes the first look late.
            while not children_of(recorder.pid):
                assert recorder.poll() is None, recorder.stderr.read()
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(0.3)
            recorder.send_signal(signal.SIGCONT)
            wait_until(has_looks)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0

    with closing(sqlite3.connect(result.path)) as database:
        ((start_s,),) = database.execute("select start_ns / 1e9 from processes")
    times, waits = zip(*ask(result, sql))
    # The looks' periods follow each other from the process's start, and are rounded to steps of 10 ms.
    assert sum(waits) >= times[-2] - start_s - 0.011
    assert sum(waits[:-1]) <= times[-1] - start_s + 0.011


HANDLER = """
    import asyncio, json, looks, sys, time, work
    if sys.argv[1] == "annotate":
        from plait.nvtx import annotate
    else:
        annotate = lambda function: function
    took = {"upstream": 0, "other": 0}

    async def timed(name):
        began = time.monotonic()
        await asyncio.sleep(0.5)
        while not looks.has_seen("timed"): await asyncio.sleep(0.05)
        took[name] += time.monotonic() - began

    async def slow_upstream(): await timed("upstream")
    async def bystander(): await timed("other")
    def render(): work.spin(0.05)

    @annotate
    async def handler():
        await slow_upstream()
        render()

    async def main():
        await looks.before(asyncio.sleep)
        for _ in range(2):
            await asyncio.gather(handler(), bystander())
        await looks.after(asyncio.sleep)

    asyncio.run(main())
    print(json.dumps(took))
"""


def check_handler(result):
    inside = wall(result, "range=handler")
    assert inside["slow_upstream"] == pytest.approx(result.answer["upstream"], abs=4 * longest_gap(result))
    assert "bystander" not in inside and "bystander" in wall(result)


def test_awaits_are_in_the_range_of_their_function(record, python):
    result = record(HANDLER, "plain", python=python, options=["--range-function=__main__:handler"])
    check_handler(result)
    # Its awaits and its CPU time are in one branch.
    tree = result.rows("top-down", "--metric=wall", "--frames=user", "--filter=range=handler")
    assert [row["function"] for row in tree][:3] == ["<module>", "handler", "slow_upstream"]
    assert [row["function"] for row in tree].count("handler") == 1 and "render" in names(tree)


def test_awaits_are_in_the_range_of_their_annotation(record, package):
    check_handler(record(HANDLER, "annotate"))


def test_a_range_around_the_loop_holds_its_tasks_but_one_in_another_task_does_not(record, package):
    result = record("""
        import asyncio, looks, time
        from plait import nvtx

        async def parked(): await asyncio.Event().wait()
        async def child():
            while not looks.has_seen("child"): await asyncio.sleep(0.05)
        @nvtx.annotate
        def blocking(): time.sleep(0.5)
        async def main():
            task = asyncio.create_task(parked())
            await looks.before(asyncio.sleep)
            blocking()
            started = nvtx.start_range("started")
            await asyncio.sleep(0.3)
            nvtx.end_range(started)
            with nvtx.annotate("parent"): await asyncio.gather(child())
            task.cancel()
        with nvtx.annotate("serve"): asyncio.run(main())
    """)
    assert wall(result, "range=serve")["parked"] >= wall(result)["parked"] - 2 * longest_gap(result)
    assert "parked" not in wall(result, "range=blocking", "range=started", "range=parent")
    assert "child" in wall(result, "range=parent")


def test_tasks_that_wait_for_work_are_idle_and_task_is_a_key(record):
    result = record("""
        import asyncio, looks, work
        async def worker(queue): await queue.get()
        async def fetch():
            while not looks.has_seen("fetch"): await asyncio.sleep(0.05)
        async def compute(): work.spin(0.1)
        async def main():
            workers = [asyncio.create_task(worker(asyncio.Queue())) for _ in range(20)]
            await asyncio.gather(fetch(), compute())
        asyncio.run(main())
    """)
    rows = [row for row in result.rows("tasks") if row["wait_kind"] == "await"]
    assert {row["task"]: row["idle"] for row in rows} == {"fetch": False, "main": False, "worker": True}
    assert rows[-1]["task"] == "worker" and rows[-1]["wait_s"] > 10 * rows[0]["wait_s"]
    assert all(row["estimated"] for row in rows)

    groups = {row["task"]: row for row in result.rows("hotspots", "--metric=wall", "--group-by=task")}
    assert set(groups) >= {None, "main", "worker", "fetch", "compute"}
    assert groups["worker"]["idle_self"] == pytest.approx(rows[-1]["wait_s"])
    assert result.cpu("task=comp*") >= result.cpu("function=spin") > 0
    assert result.cpu("task!=compute", "function=spin") == 0


BLOCKED = """
    import json, looks, sys, time
    library = __import__("trio" if sys.argv[1] == "trio" else "asyncio")

    async def request(): await library.sleep(0.02)
    async def witness(): pass  # it is ready exactly while the loop is blocked

    def refresh_token():
        began = time.monotonic()
        time.sleep(1.5)
        while not looks.has_seen("witness"): time.sleep(0.2)
        print(json.dumps(time.monotonic() - began))

    async def login(start):
        await library.sleep(0.21)
        start(witness)
        refresh_token()

    async def serve():
        for _ in range(40): await request()

    async def main():
        await looks.before(library.sleep)
        if sys.argv[1] == "trio":
            async with library.open_nursery() as nursery:
                nursery.start_soon(serve), nursery.start_soon(login, nursery.start_soon)
        else:
            await library.gather(serve(), login(lambda function: library.create_task(function())))
        await looks.after(library.sleep)

    library.run(main) if sys.argv[1] == "trio" else __import__(sys.argv[1]).run(main())
"""


@pytest.mark.parametrize("library", ["asyncio", "uvloop", "trio"])
def test_a_ready_task_waits_for_the_one_that_holds_the_loop(record, libraries_python, library):
    result = record(BLOCKED, library, python=libraries_python, options=["--range-function=__main__:request"])

    waited = max(suspended(result, "request", "loop"), key=lambda row: row["wait_s"])
    assert waited["wait_s"] > result.answer - 0.02 - 2 * longest_gap(result)
    assert (waited["task"], waited["released_by"], waited["meanwhile"]) == ("serve", "login", "refresh_token")
    assert wall(result, "range=request", "function=[loop wait]")["request"] > 0

    first = result.rows("outliers", "--range=request", "--slowest=1")[0]
    assert (first["function"], first["state"], first["own"]) == ("refresh_token", "sleep", False)
    assert first["slow_s"] == pytest.approx(result.answer, rel=0.2)


def test_outliers_names_a_slow_await(record):
    result = record(
        """
        import asyncio, looks
        async def query():
            await asyncio.sleep(2)
            while not looks.has_seen("query"): await asyncio.sleep(0.05)
        async def request(number): await (query() if number == 10 else asyncio.sleep(0.005))
        async def main():
            await looks.before(asyncio.sleep)
            for number in range(20): await request(number)
        asyncio.run(main())
        """,
        options=["--range-function=__main__:request"],
    )
    first = result.rows("outliers", "--range=request", "--slowest=1")[0]
    assert (first["function"], first["state"], first["own"]) == ("query", "await", True)


@pytest.mark.parametrize(
    ("step", "blocks"),
    [
        ("time.sleep(0.4)", True),
        ("work.spin(0.4)", True),
        ("work.spin(0.001), await asyncio.sleep(0)", False),
    ],
)
def test_a_read_only_attach_finds_the_task_that_blocks_the_loop(script, step, blocks):
    program = script(f"""
        import asyncio, looks, time, work
        async def witness(): await asyncio.sleep(1000)
        async def login():
            task = asyncio.create_task(witness())
            while not looks.has_seen("witness"):
                {step}
        asyncio.run(login())
    """)
    result = record_from_gate([sys.executable, program], READ_ONLY)
    titles = [row["title"] for row in result.rows("summary") if row["code"] == "blocked_loop"]
    assert ["The task login blocks" in title for title in titles] == [True] * blocks


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.14"])
def test_only_the_tasks_of_a_running_loop_count(record, version):
    result = record(
        """
        import asyncio, looks, multiprocessing, threading, time
        async def left_behind(): await asyncio.sleep(100)
        async def inherited(): await asyncio.sleep(100)
        async def in_child():
            while not looks.has_seen("in_child"): await asyncio.sleep(0.05)
        async def in_thread():
            while not looks.has_seen("in_thread"): await asyncio.sleep(0.05)

        async def main():
            task = asyncio.create_task(inherited())
            await asyncio.sleep(0)
            child = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(in_child()))
            child.start()
            thread = threading.Thread(target=lambda: asyncio.run(in_thread()), name="second")
            thread.start()
            child.join(), thread.join()

        stopped = asyncio.new_event_loop()
        kept = stopped.create_task(left_behind())
        asyncio.run(main())
        """,
        python=interpreters.find(version),
    )
    parent = min(row["pid"] for row in result.rows("threads") if row["thread"] == "second")
    rows = result.rows("tasks", "--group-by=pid,thread")
    own = {"left_behind", "inherited", "in_child", "in_thread"}
    assert {(row["task"], row["pid"] == parent, row["thread"]) for row in rows if row["task"] in own} == {
        ("inherited", True, "MainThread"),
        ("in_child", False, "MainThread"),
        ("in_thread", True, "second"),
    }


def test_tasks_that_switch_all_the_time_have_only_true_stacks(record, python):
    result = record(
        """
        import asyncio, looks, time
        async def left_leaf(): await asyncio.sleep(0)
        async def right_leaf(): await asyncio.sleep(0)
        async def left(): await left_leaf()
        async def right(): await right_leaf()
        async def client(end):
            while time.monotonic() < end or not looks.has_seen("client"):
                await asyncio.create_task(left())
                await right()
        async def main():
            end = time.monotonic() + 1
            await asyncio.gather(*(client(end) for _ in range(50)))
        asyncio.run(main())
        """,
        python=python,
    )
    callers = {
        "main": {"<module>"},
        "client": {"<module>"},
        "left": {"<module>"},
        "right": {"client"},
        "left_leaf": {"left"},
        "right_leaf": {"right"},
    }
    rows = result.rows("stacks", "--metric=wait", "--frames=user", "--filter=function=[task]")
    true_s = sum(
        row["value"]
        for row in rows
        if all(a in callers.get(b, ()) for a, b in zip(names(row["frames"]), names(row["frames"])[1:]))
    )
    assert true_s >= 0.98 * sum(row["value"] for row in rows) > 0


def test_pauses_keep_last_and_merge(record, package):
    program = """
        import asyncio, looks, plait
        async def paused(): await asyncio.sleep(0.3)
        async def recorded():
            while not looks.has_seen("recorded"): await asyncio.sleep(0.05)
        async def main():
            await paused()
            plait.resume()
            await recorded()
        asyncio.run(main())
    """
    result = record(program, options=["--start-paused", "--keep-last=10s"])
    assert suspended(result, "recorded") and not suspended(result, "paused", "await")

    other = record(program)
    plait("merge", "-o", "merged.plait", result.path, other.path)
    sql = "select round(sum(wait_s), 6), sum(samples) from task_waits"
    ((merged_s, merged_samples),) = ask(type(result)("merged.plait"), sql)
    ((first_s, first_samples),), ((second_s, second_samples),) = ask(result, sql), ask(other, sql)
    assert (merged_s, merged_samples) == (pytest.approx(first_s + second_s), first_samples + second_samples)


def test_a_diff_has_tasks_among_its_waits_but_in_no_total(record):
    program = """
        import asyncio, looks, sys
        async def client():
            while not looks.has_seen("client"): await asyncio.sleep(0.2)
        async def main(): await asyncio.gather(*(client() for _ in range(int(sys.argv[1]))))
        asyncio.run(main())
    """
    base, new = record(program, "20"), record(program, "200")

    with serving("--read-only", base.path, new.path) as server:
        for metric in "wall", "wait":
            asking = ["diff", base.path, new.path, f"--metric={metric}", "--format=json"]
            report = json.loads(plait(*asking).stdout)
            (awaits,) = [
                row for row in report["rows"] if (row["name"], row["object"]) == ("client", "[await]")
            ]
            assert (awaits["by"], awaits["base_count"]) == ("wait", None)
            for side, result in ("base", base), ("new", new):
                totals = result.totals
                of_threads_s = totals["wait_s"] + (totals["cpu_s"] if metric == "wall" else 0)
                assert report["totals"][side] == pytest.approx(of_threads_s)
                assert (
                    max(row[side] for row in report["rows"] if row["by"] == "function") <= of_threads_s + 1e-6
                )
                assert awaits[side] == pytest.approx(wall(result, "function=[await]")["client"])

            # The page has the selection of another view at hand, which does count the tasks.
            server.ask("views/hotspots", result=new.path, metric=metric)
            served = server.ask("views/diff", base=base.path, result=new.path, metric=metric)["totals"]
            assert (served["base"], served["new"]) == (report["totals"]["base"], report["totals"]["new"])
