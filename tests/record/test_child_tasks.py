"""A task is in the ranges of the task that created it, for as long as those are open."""

import sys

from support.attaching import INJECTED, record_from_gate


def workers_in(result, *filters):
    rows = result.rows("hotspots", "--filter=function=*_work", *(f"--filter={text}" for text in filters))
    return {row["function"][: -len("_work")] for row in rows if row["function"].endswith("_work")}


FAMILY = """
    import asyncio, contextvars, sys, work
    from plait import nvtx
    for name in "gathered grandchild grouped eager detached late stranger reusing called".split():
        exec(f"def {name}_work(): work.spin(0.06)")

    async def child(name):
        with nvtx.annotate("child"): globals()[name + "_work"]()
    async def middle(): await asyncio.create_task(child("grandchild"))
    async def after(event, name):
        await event.wait()
        await child(name)

    async def request(has_begun, has_ended):
        loop = asyncio.get_running_loop()
        with nvtx.annotate("request", payload=7):
            has_begun.set()
            late = asyncio.create_task(after(has_ended, "late"))
            await asyncio.gather(child("gathered"), middle())
            if sys.version_info >= (3, 11):
                async with asyncio.TaskGroup() as group: group.create_task(child("grouped"))
                await loop.create_task(child("detached"), context=contextvars.Context())
            else:
                await asyncio.create_task(child("grouped"))
                await contextvars.Context().run(asyncio.create_task, child("detached"))
            loop.set_task_factory(getattr(asyncio, "eager_task_factory", None))
            await asyncio.create_task(child("eager"))
            loop.set_task_factory(None)
            loop.call_soon(called_work)
            await asyncio.sleep(0)
            # The Contexts of the children have been freed, and these get their addresses.
            fresh = [contextvars.Context() for _ in range(8)]
            for context in fresh: context.run(reusing_work if context is fresh[0] else int)
        has_ended.set()
        await late

    async def main():
        has_begun, has_ended = asyncio.Event(), asyncio.Event()
        await asyncio.gather(after(has_begun, "stranger"), request(has_begun, has_ended))
    asyncio.run(main())
"""


def check_family(result):
    children = {"gathered", "grandchild", "grouped", "eager"}
    assert workers_in(result, "range=request") == workers_in(result, "range=request", "payload=7") == children
    assert workers_in(result, "range!=request") == {"detached", "late", "stranger", "reusing", "called"}
    inside = result.ranges("--filter=range=request")
    assert {name: row["count"] for name, row in inside.items()} == {"request": 1, "child": len(children)}


def test_children_are_in_the_open_ranges_of_their_parent(record, package_python):
    result = record(FAMILY, python=package_python)

    check_family(result)
    assert result.warnings == []


def test_children_inherit_under_an_injected_agent(script, package):
    check_family(record_from_gate([sys.executable, script(FAMILY)], INJECTED))


def test_children_are_in_the_range_of_a_named_coroutine(record, python):
    result = record(
        """
        import asyncio, work
        def child_work(): work.spin(0.06)
        def stranger_work(): work.spin(0.06)
        async def call(function): function()
        async def handle(): await asyncio.gather(call(child_work), call(child_work))
        async def main(): await asyncio.gather(handle(), call(stranger_work))
        asyncio.run(main())
        """,
        python=python,
        options=["--range-function", "__main__:handle"],
    )

    assert workers_in(result, "range=handle") == {"child"}
    assert workers_in(result, "range!=handle") == {"stranger"}


def test_the_tasks_of_a_nursery_are_in_its_ranges(record, libraries_python, package):
    result = record(
        """
        import trio, work
        from plait import nvtx
        def left_work(): work.spin(0.06)
        def right_work(): work.spin(0.06)
        async def call(function): function()
        async def request(name):
            with nvtx.annotate(name):
                async with trio.open_nursery() as nursery: nursery.start_soon(call, globals()[name + "_work"])
        async def main():
            async with trio.open_nursery() as nursery:
                for name in "left", "right": nursery.start_soon(request, name)
        trio.run(main)
        """,
        python=libraries_python,
    )

    assert (workers_in(result, "range=left"), workers_in(result, "range=right")) == ({"left"}, {"right"})
