"""Greenlets: on their own, under gevent, and inside SQLAlchemy's async API."""

import json
import math
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import greenlet
import pytest
from support.attaching import attached, in_both_ways, running
from support.plait import names, plait, wait_until

only_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="an attach finds no parents there")


def python_stacks(result, *filters, options=()):
    return {tuple(names(frames)) for frames in result.stacks(*filters, frames="python", options=options)}


def share(result, part, whole):
    """Both are filters, with different keys."""
    return result.cpu(whole, part) / result.cpu(whole)


def dump(pid):
    return json.loads(plait("dump", "--pid", str(pid), "--format", "json", "--frames", "user").stdout)


def compile_greenlet_for(python):
    """Its wheel has its source. Programs in the current folder can then import it."""
    source = Path(greenlet.__file__).parent
    asking = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = subprocess.check_output([python, "-c", asking], text=True).strip()
    Path("greenlet").mkdir()
    shutil.copy(source / "__init__.py", "greenlet")
    flags = ["-shared", "-fPIC", "-w", "-DNDEBUG", f"-I{headers}", f"-I{headers}/internal"]
    subprocess.run(["c++", *flags, source / "greenlet.cpp", "-o", "greenlet/_greenlet.so"], check=True)


NESTED = """
    import greenlet, threading, work

    def innermost(): work.spin(0.1)
    def child():
        greenlet.getcurrent().parent.switch()
        greenlet.greenlet(innermost).switch()
        work.spin(0.1)
    def resume(other): sorted([other], key=lambda other: other.switch())  # deeper than where it began
    def parent():
        other = greenlet.greenlet(child)
        other.switch()
        resume(other)

    parent()
    thread = threading.Thread(target=parent, name="second")
    thread.start(), thread.join()
"""


def check_nested(result):
    resumed = ("parent", "resume", "<lambda>", "child")
    for thread in "MainThread", "second":
        stacks = python_stacks(result, "function=spin", f"thread={thread}")
        plain = {tuple(name.split(".")[-1] for name in stack[stack.index("parent") :]) for stack in stacks}
        assert plain == {(*resumed, "spin"), (*resumed, "innermost", "spin")}
    for frames in result.stacks("function=innermost", frames="all"):
        functions = names(frames)
        assert functions.count("[greenlet]") == 2 and "[unwind failed]" not in functions
    for frames in result.stacks("function=spin", frames="all"):
        functions = names(frames)[::-1]
        assert "inner_bootstrap" in functions[functions.index("[greenlet]") - 1]


def test_a_greenlet_stands_under_its_parents(record):
    check_nested(record(NESTED))


def test_each_python_has_its_layout(record, script, package_python):
    compile_greenlet_for(package_python)
    check_nested(record(NESTED, python=package_python))
    if "3.14t" in str(package_python):
        return
    program = script("""
        import greenlet, sys
        def inner(): greenlet.getcurrent().parent.switch()
        def outer(): sorted([0], key=lambda _: inner())
        waiting = greenlet.greenlet(outer)
        waiting.switch(), print(flush=True), sys.stdin.read()
    """)
    with running([package_python, program]) as target:
        [task] = dump(target.pid)["tasks"]
    assert [name.split(".")[-1] for name in names(task["frames"])] == ["outer", "<lambda>", "inner"]


def test_a_switch_counts_for_the_greenlet_that_leaves(record):
    result = record(
        """
        import greenlet, time
        main = greenlet.getcurrent()
        def deep(depth): return sorted([0], key=lambda _: deep(depth - 1)) if depth else ping()
        def ping():
            while True: main.switch()
        def pong():
            while time.thread_time() < 1:
                for _ in range(1000): other.switch()
        other = greenlet.greenlet(deep)
        other.switch(3), pong()
    """,
        options=["--interval=1ms"],
    )

    leaving = {stack[-1] for stack in python_stacks(result, "function=[greenlet switch]")}
    assert {"ping", "pong"} <= leaving
    for stack in python_stacks(result, "function=ping"):
        assert stack[0] in ("<module>", "[truncated]") and stack.count("deep") == 4
    gaps = result.cpu("function=[unwind failed]") + result.cpu("function=[truncated]")
    assert gaps < 0.05 * result.cpu("function=pong")


def test_allocations_and_waits_stand_under_the_parent(record):
    program = """
        import greenlet, time
        def allocate(size): return bytes(size), time.sleep(0.001)
        def first(): greenlet.greenlet(allocate).switch(1_000_000)
        def second(): greenlet.greenlet(allocate).switch(3_000_000)
        for _ in range(100): first(), second()
    """
    result = record(program, options=["-a", "all", "--memory-interval=exact"])

    for name, size in ("first", 1e8), ("second", 3e8):
        rows = result.rows("memory", f"--filter=function={name}")
        assert sum(row["allocated_bytes"] for row in rows) == pytest.approx(size, rel=0.02)
    assert python_stacks(result, "function=[sleep]", options=["--metric=wait"]) == {
        ("<module>", name, "allocate") for name in ("first", "second")
    }


def test_async_sqlalchemy_works_under_the_line_of_its_query(record, libraries_python):
    program = """
        import asyncio, time, work
        from sqlalchemy import select, text
        from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

        class Base(DeclarativeBase): pass
        class Item(Base):
            __tablename__ = "item"
            id: Mapped[int] = mapped_column(primary_key=True)

        async def large(session): return await session.execute(select(Item))
        async def small(session): return await session.execute(select(Item).limit(20_000))

        async def main():
            engine, measured = create_async_engine("sqlite+aiosqlite://"), {"large": 0, "small": 0}
            async with AsyncSession(engine) as session:
                await session.execute(text('''create table item as with recursive numbers(id) as
                    (select 1 union all select id + 1 from numbers limit 60000) select id from numbers'''))
                while measured["large"] < 1:
                    for query in large, small:
                        start = time.thread_time()
                        rows = await query(session)
                        measured[query.__name__] += time.thread_time() - start
                        del rows
            await engine.dispose()
            work.answer(measured)
        asyncio.run(main())
    """
    result = record(program, python=libraries_python, options=["--interval=1ms"])

    # Nothing that the queries run on this thread is anywhere else.
    assert all("main" in stack for stack in python_stacks(result, "function=Session.execute"))
    unsampled = result.cpu("function=[unsampled]", "thread=MainThread")
    for name, measured in result.answer.items():
        totals = result.selected(f"function={name}", "thread=MainThread")
        error = 4 * measured / math.sqrt(totals["samples"])
        assert 0.95 * measured - error - unsampled <= totals["cpu_s"] <= measured + error


def test_the_work_of_aiosqlites_thread_is_under_the_line_of_its_query(record, libraries_python):
    program = """
        import asyncio, sqlalchemy, work
        from sqlalchemy.ext.asyncio import create_async_engine
        def for_first(): work.spin(0.03)
        def for_second(): work.spin(0.03)
        async def first(connection): await connection.execute(sqlalchemy.text("select for_first()"))
        async def second(connection): await connection.execute(sqlalchemy.text("select for_second()"))

        async def main():
            engine = create_async_engine("sqlite+aiosqlite://")
            async with engine.connect() as connection:
                driver = (await connection.get_raw_connection()).driver_connection
                for function in for_first, for_second:
                    await driver.create_function(function.__name__, 0, function)
                for _ in range(6):
                    await first(connection), await second(connection), await asyncio.sleep(0.02)
            await engine.dispose()
        asyncio.run(main())
    """
    result = record(program, python=libraries_python)

    stacks = {tuple(names(frames)) for frames in result.stacks("function=spin", frames="user")}
    assert {stack[stack.index("main") : stack.index("spin")] for stack in stacks} == {
        ("main", "first", "for_first"),
        ("main", "second", "for_second"),
    }
    # The thread's wait for the next query is its own.
    waits = result.stacks("thread!=MainThread", "function=[lock wait]", options=["--metric=wait"])
    assert all("[worker thread]" not in names(frames) for frames in waits)


def test_gevents_greenlets_stand_on_their_own(record, libraries_python):
    program = """
        import gevent, work
        def handle():
            for _ in range(30): work.spin(0.005), gevent.sleep(0)
        def called_by_the_loop(): work.spin(0.1)
        gevent.get_hub().loop.run_callback(called_by_the_loop)
        gevent.joinall([gevent.spawn(handle) for _ in range(2)])
    """
    result = record(program, python=libraries_python)

    assert python_stacks(result, "function=spin") == {
        ("handle", "spin"),
        ("Hub.run", "called_by_the_loop", "spin"),
    }
    for frames in result.stacks("function=spin", frames="all"):
        assert "inner_bootstrap" in frames[0]["function"]


RANGES = {
    "with": ("with nvtx.annotate('{}'): turns({})", "", []),
    "decorator": ("turns({1})", "heavy, light = nvtx.annotate(heavy), nvtx.annotate(light)", []),
    "option": ("turns({1})", "", ["--range-function=__main__:heavy", "--range-function=__main__:light"]),
}


@pytest.mark.parametrize("how", RANGES)
def test_a_range_holds_only_its_greenlets_samples(record, package, how):
    body, decorating, options = RANGES[how]
    program = f"""
        import contextvars, greenlet, work
        from plait import nvtx
        main, variable = greenlet.getcurrent(), contextvars.ContextVar("variable")
        def turns(seconds):
            for _ in range(20):
                work.spin(seconds), main.switch(), variable.set(1)  # which makes the greenlet's context
        def heavy():
            {body.format("heavy", 0.015)}
        def light():
            {body.format("light", 0.005)}
        def between(): work.spin(0.005)
        {decorating}
        runners = [greenlet.greenlet(heavy), greenlet.greenlet(light)]
        with nvtx.annotate("all"):
            while not runners[0].dead:
                [runner.switch() for runner in runners], between()
    """
    result = record(program, options=options)

    for name, other in ("heavy", "light"), ("light", "heavy"):
        assert result.cpu(f"range={name}", "function=spin") > 0
        assert all(name not in stack for stack in python_stacks(result, f"range!={name}", "function=spin"))
        assert result.cpu(f"range={name}", f"function={other}") == 0
        assert result.cpu(f"range={name}", "function=between") == 0
    assert share(result, "range=all", "function=spin") == pytest.approx(1)
    assert {name: row["count"] for name, row in result.ranges().items()} == {"all": 1, "heavy": 1, "light": 1}
    assert result.warnings == []


def test_a_greenlet_that_works_for_a_task_is_in_its_ranges(record, package):
    program = """
        import asyncio, greenlet, work
        from plait import nvtx
        def query():
            with nvtx.annotate("query"): work.spin(0.01)
        async def request(name):
            with nvtx.annotate(name):
                for _ in range(10):
                    child = greenlet.greenlet(query)
                    child.gr_context = greenlet.getcurrent().gr_context  # as SQLAlchemy does
                    child.switch()
                    await asyncio.sleep(0)
        async def first(): await request("first")
        async def second(): await request("second")
        async def main(): await asyncio.gather(first(), second())
        asyncio.run(main())
    """
    result = record(program)

    for name, other in ("first", "second"), ("second", "first"):
        assert result.cpu(f"range={name}", f"function={other}") == 0
        assert all(name in stack for stack in python_stacks(result, f"range={name}", "function=spin"))
    in_tasks = result.cpu("range=first", "function=spin") + result.cpu("range=second", "function=spin")
    assert in_tasks == pytest.approx(result.cpu("function=spin"))
    assert share(result, "range=query", "function=spin") == pytest.approx(1)


def test_a_dump_has_the_suspended_greenlets(script, libraries_python):
    program = script("""
        import gevent, gevent.event
        def backend(): gevent.sleep(1000)
        def handle(): backend()
        def blocked(): gevent.event.Event().wait()
        handlers = [gevent.spawn(handle) for _ in range(100)]
        named = gevent.spawn(blocked)
        named.name = "blocker"
        gevent.spawn(print, flush=True)
        gevent.joinall(handlers)
    """)
    with running([libraries_python, program]) as target:

        def settled():
            answer = dump(target.pid)
            return answer["rows"][0]["state"] == "io" and answer

        answer = wait_until(settled)
        text = plait("dump", "--pid", str(target.pid)).stdout

    found = sorted((task["task"], *names(task["frames"])) for task in answer["tasks"])
    expected = [("Greenlet", "handle", "backend")] * 100
    assert found == [*expected, ("blocker", "blocked"), ("main greenlet", "<module>")]
    assert {(task["kind"], task["state"]) for task in answer["tasks"]} == {("greenlet", "suspended")}
    assert "102 suspended greenlets" in text and "def backend(): gevent.sleep(1000)" in text
    assert answer["warnings"] == []


@only_x86_64
@in_both_ways
def test_an_attach_finds_the_parents(script, way):
    program = script("""
        import greenlet, work
        def child(): print(flush=True), work.spin(1000)
        def parent(): greenlet.greenlet(child).switch()
        parent()
    """)
    with running([sys.executable, program]) as target, attached(target.pid, *way) as result:
        wait_until(lambda: result.cpu("function=spin") > 0)

    assert python_stacks(result, "function=spin") == {("<module>", "parent", "child", "spin")}


def test_a_spawned_greenlet_inherits_the_ranges_that_are_still_open(record, libraries_python, package):
    program = """
        import gevent, work
        from plait import nvtx
        def child(): work.spin(0.1)
        def orphan(): work.spin(0.1)
        def stranger(): work.spin(0.1)
        def handle():
            with nvtx.annotate("request"):
                gevent.spawn(child).join()
                later = gevent.spawn(orphan)
            later.join()
        gevent.joinall([gevent.spawn(handle), gevent.spawn(stranger)])
    """
    result = record(program, python=libraries_python)

    assert python_stacks(result, "range=request", "function=spin") == {("child", "spin")}
    assert share(result, "range=request", "function=child") == pytest.approx(1)
