"""A recursion counts once in a range's total, and counters have their scale and their scope."""

import json

import pytest
from support.plait import plait

RECURSIONS = """
    import asyncio, threading, time
    from plait import nvtx

    @nvtx.annotate("between")
    def between(depth):
        call(depth)

    def call(depth):
        with nvtx.annotate("call", payload=depth):
            between(depth - 1) if depth else time.sleep(0.01)

    @nvtx.annotate("coroutine")
    async def coroutine(depth):
        await (coroutine(depth - 1) if depth else asyncio.sleep(0.02))

    async def block(depth):
        with nvtx.annotate("block"):
            await (block(depth - 1) if depth else asyncio.sleep(0.02))

    async def side_by_side():
        await asyncio.gather(coroutine(2), coroutine(2), block(2), block(2))

    @nvtx.annotate("generator")
    def generator(depth):
        yield from generator(depth - 1) if depth else [time.sleep(0.01)]

    for _ in range(3):
        call(3)
    threads = [threading.Thread(target=call, args=[3]) for _ in range(2)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    asyncio.run(side_by_side())
    list(generator(2))
"""


def test_a_recursion_counts_once(record, package):
    result = record(RECURSIONS)
    events = result.rows("events")
    ranges = result.ranges()
    sql = "SELECT name, sum(duration_s) AS total_s FROM ranges WHERE NOT is_recursive GROUP BY name"
    in_sql = json.loads(plait("query", result.path, sql, "--format=json").stdout)["rows"]
    changes = json.loads(plait("diff", result.path, result.path, "--format=json").stdout)

    for name, depth, count in [
        ("call", 0, 5),
        ("between", 1, 5),
        ("coroutine", 0, 2),
        ("block", 0, 2),
        ("generator", 0, 1),
    ]:
        own = [event for event in events if event["name"] == name]
        outermost = [event["duration_s"] for event in own if event["depth"] == depth]
        total = pytest.approx(sum(outermost), abs=1e-6)

        assert len(outermost) == count and ranges[name]["count"] == len(own) >= 3 * count
        assert ranges[name]["total_s"] == total
        assert ranges[name]["mean_s"] == pytest.approx(sum(e["duration_s"] for e in own) / len(own), abs=1e-6)
        assert [row["total_s"] for row in in_sql if row["name"] == name] == [total]
        assert [row["base"] for row in changes["rows"] if row["by"] == "range" and row["name"] == name] == [
            total
        ]


def test_an_inner_instance_counts_if_the_outer_is_in_another_group(record, package):
    result = record(RECURSIONS)
    rows = [row for row in result.rows("ranges", "--group-by=payload") if row["name"] == "call"]
    assert len(rows) == 4
    assert [row["total_s"] for row in rows] == pytest.approx([row["mean_s"] * 5 for row in rows], abs=1e-6)


def test_counters_have_their_scale_and_their_scope(record, package):
    result = record("""
        from plait import nvtx
        domain = nvtx.get_domain("d")
        kibibytes = nvtx.CounterSemantics(unit="bytes", unit_scale_numerator=1024)
        domain.get_counter("cache", int, semantics=kibibytes).sample(512)
        delta = nvtx.CounterValueType.DELTA
        more = nvtx.CounterSemantics(unit="s", unit_scale_denominator=4, value_type=delta)
        for scope, steps in [("gpu0", [1, 1]), ("node/gpu1", [8, 4])]:
            counter = domain.get_counter("busy", int, scope=scope, semantics=more)
            for step in steps:
                counter.sample(step)
    """)

    def highest(name):
        rows = result.rows("timeline", f"--metric=counter:{name}", "--bin=100s")
        return {row["scope"]: (row["max"], row["unit"]) for row in rows}

    assert highest("cache") == {"": (524288, "bytes")}
    assert highest("busy") == {"gpu0": (0.5, "s"), "node/gpu1": (3, "s")}
    assert "busy of node/gpu1" in result.text("timeline", "--metric=counter:busy")
