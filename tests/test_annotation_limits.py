"""What @annotate lets go of, and what an unfinished result says about ranges that it cannot list."""

import sys

import pytest
from support import interpreters
from support.attaching import running
from support.plait import PLAIT, Recording, plait


def test_a_decorated_function_can_free_its_arguments(record, package_python):
    source = """
        import asyncio, weakref, work
        from plait import nvtx
        class Batch: pass
        @nvtx.annotate()
        def function(first, *, second):
            alive = weakref.ref(first), weakref.ref(second)
            del first, second
            return [is_alive() is None for is_alive in alive]
        @nvtx.annotate()
        def generator(batch, *rest, **keywords):
            is_alive, batch = weakref.ref(batch), None
            yield is_alive() is None
        @nvtx.annotate()
        async def coroutine(batch):
            is_alive, batch = weakref.ref(batch), None
            return is_alive() is None
        in_a_call = function(Batch(), second=Batch())
        work.answer([*in_a_call, next(generator(Batch())), asyncio.run(coroutine(Batch()))])
    """
    result = record(source, python=package_python)
    # Up to Python 3.10 any caller holds the arguments of a plain call.
    frees_in_a_call = interpreters.minor(package_python) >= 11
    assert result.answer == [frees_in_a_call, frees_in_a_call, True, True]
    assert sorted(result.ranges()) == ["coroutine", "function", "generator"]


@pytest.mark.parametrize("count", [100, 5000])
def test_a_snapshot_says_if_open_ranges_are_missing(script, package, count):
    program = script(f"""
        from plait import nvtx
        ids = [nvtx.start_range("request") for _ in range({count})]
        print(flush=True), input()
        for one in ids: nvtx.end_range(one)
    """)
    with running([PLAIT, "record", "-q", "-o", "run.plait", sys.executable, program]) as process:
        plait("control", "snapshot", "run.plait", "-o", "so-far.plait")
        process.communicate("\n")
    snapshot, whole = Recording("so-far.plait"), Recording("run.plait")

    is_short = snapshot.ranges()["request"]["count"] < count
    assert is_short == (count == 5000) == ("too_many_unfinished" in dict(snapshot.warnings))
    assert whole.ranges()["request"]["count"] == count and whole.warnings == []
