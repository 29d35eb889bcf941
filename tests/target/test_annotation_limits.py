"""The edges of @annotate and --range-function: the program runs as it would, and a loss is told."""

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


RECURSIONS = """
    import asyncio, sys, work
    from plait import nvtx
    depth = int(sys.argv[1])
    sys.setrecursionlimit(depth + 50)
    @nvtx.annotate()
    def generator(levels):
        yield from generator(levels - 1) if levels > 1 else ["leaf"]
    @nvtx.annotate()
    async def coroutine(levels):
        return await (coroutine(levels - 1) if levels > 1 else asyncio.sleep(0, "leaf"))
    for leaf in generator(depth): work.spin(0.1)
    work.answer([leaf, asyncio.run(coroutine(depth))])
"""


@pytest.mark.parametrize("depth", [50, 950, 8000])
def test_decorated_generators_and_coroutines_recurse_as_deeply_as_others(record, package_python, depth):
    result = record(RECURSIONS, str(depth), python=package_python)

    assert result.answer == ["leaf", "leaf"]
    assert result.ranges()["coroutine"]["count"] == depth
    assert result.cpu("range=generator", "function=spin") == 0 < result.cpu("function=spin")
    assert ("deep_annotation" in dict(result.warnings)) == (depth > 256)


def test_an_endless_recursion_of_decorated_generators_raises_as_usual(record, package_python):
    source = """
        from plait import nvtx
        @nvtx.annotate()
        def endless(): yield from endless()
        try:
            next(endless())
        except RecursionError:
            print("raised")
    """
    assert record(source, python=package_python).done.stdout == "raised\n"


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.12"])
def test_calls_in_a_subinterpreter_are_said_to_be_missing(record, script, version):
    folder = script("def handle(): pass", name="handlers.py").parent
    source = f"""
        import _xxsubinterpreters as interpreters, handlers
        handlers.handle()
        other = interpreters.create()
        interpreters.run_string(other, "import sys; sys.path.append('{folder}')")
        interpreters.run_string(other, "import handlers; handlers.handle()")
        interpreters.destroy(other)
    """
    result = record(source, python=interpreters.find(version), options=["--range-function=handlers:handle"])

    assert result.ranges()["handle"]["count"] == 1
    assert "may have missed calls" in dict(result.warnings)["range_function"]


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
