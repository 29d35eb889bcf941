"""What plait.nvtx's annotations become in a result."""

import sys

import pytest
from support.plait import CLOCK_ERROR_S, names, share_of

pytestmark = pytest.mark.usefixtures("package")

BLUE, RED = 0x0000FF, 0xFF0000


def test_the_forms_of_nvidias_reference(record, package_python):
    result = record(
        """
        import time, plait.nvtx
        plait.nvtx.install()
        import nvtx

        @nvtx.annotate(color="red", domain="my_domain")
        def func(): time.sleep(0.01)
        func()
        with nvtx.annotate("my_code_range", color="blue"): time.sleep(0.01)
        nvtx.push_range("pushed", domain="my_domain"); time.sleep(0.01); nvtx.pop_range(domain="my_domain")
        range_id = nvtx.start_range("started", domain="my_domain"); time.sleep(0.01); nvtx.end_range(range_id)
        nvtx.mark("my_marker", "#102030", "NVTX", "io", 1.5)

        domain = nvtx.Domain("my_domain")
        attributes = domain.get_event_attributes(message="own")
        domain.mark(attributes)
        domain.push_range(attributes); time.sleep(0.01); domain.pop_range()
        range_id = domain.start_range(attributes); time.sleep(0.01); domain.end_range(range_id)

        profile = nvtx.Profile()
        profile.enable(); time.sleep(0.01); profile.disable(); time.sleep(0.01)
        """,
        python=package_python,
    )
    assert result.events("domain", "name", "style", "color", "category", "payload") == [
        ("my_domain", "func", "push", RED, None, None),
        ("NVTX", "my_code_range", "push", BLUE, None, None),
        ("my_domain", "pushed", "push", BLUE, None, None),
        ("my_domain", "started", "start", BLUE, None, None),
        ("NVTX", "my_marker", "mark", 0xFF102030, "io", 1.5),
        *[("my_domain", "own", style, BLUE, None, None) for style in ("mark", "push", "start")],
        ("nvtx.py", "sleep", "push", BLUE, None, None),
    ]
    assert all(
        took == 0 if style == "mark" else took > 0.0099
        for style, took in result.events("style", "duration_s")
    )
    assert result.warnings == []


def test_cached_attributes_mislabel_nothing(record):
    result = record("""
        from plait import nvtx
        own = nvtx.get_domain("own")
        shared = own.get_event_attributes("a")
        assert shared is own.get_event_attributes(message="a") and shared.message.string == "a"
        own.mark(shared, message="once")
        own.mark(shared)
        shared.message = own.get_registered_string("changed")
        own.mark(own.get_event_attributes("a"))
        own.mark(own.get_event_attributes("a", payload=1))
        own.mark(own.get_event_attributes("a", payload=1.0))

        blanks = [own.get_event_attributes(color="red") for _ in "12"]
        for blank, name in zip(blanks, "12"): own.set_event_attributes(blank, message=name)
        own.mark(blanks[0]), own.mark(blanks[1])

        decorator = nvtx.annotate()
        @decorator
        def first(): pass
        @decorator
        def second(): pass
        first(), second()
        nvtx.push_range("default", domain="NVTX"), nvtx.pop_range()
    """)
    assert [(name, repr(payload)) for name, payload in result.events("name", "payload")] == [
        ("once", "None"),
        ("a", "None"),
        ("a", "None"),
        ("a", "1"),
        ("a", "1.0"),
        ("1", "None"),
        ("2", "None"),
        ("first", "None"),
        ("second", "None"),
        ("default", "None"),
    ]
    assert result.warnings == []


def test_generators_hold_their_own_samples(record, package_python):
    result = record(
        """
        import asyncio, inspect, work
        from plait import nvtx

        def produce(): work.spin(0.05)
        def consume(): work.spin(0.05)

        @nvtx.annotate
        def batches():
            try:
                while (yield produce()) != "stop": pass
            except KeyError:
                yield "caught"
            return "done"

        @nvtx.annotate
        async def stream():
            try:
                for _ in range(9):
                    await asyncio.sleep(0)
                    produce()
                    yield
            finally:
                await asyncio.sleep(0)
                nvtx.mark("closed")

        async def main():
            global left_open
            await (left_open := stream()).asend(None)
            async for _ in stream(): consume()

        assert inspect.isgeneratorfunction(batches) and inspect.isasyncgenfunction(stream)
        generator = batches()
        for _ in range(4):
            next(generator), consume()
        assert generator.throw(KeyError()) == "caught"
        try: next(generator)
        except StopIteration as stop: assert stop.value == "done"
        next(batches())
        asyncio.run(main())
        """,
        python=package_python,
    )
    assert result.done.stderr == "" and result.warnings == []
    assert {name: row["count"] for name, row in result.ranges().items()} == {"batches": 2, "stream": 2}
    assert result.events("name").count("closed") == 2
    assert result.cpu("range=*", "function=consume") == 0
    assert result.cpu("range=*", "function=produce") == result.cpu("function=produce") > 0.6
    assert "_decorators" not in str(
        result.stacks("function=produce") + result.stacks("function=produce", frames="python")
    )


def test_tasks_that_interleave_keep_their_own_time_and_samples(record, package_python):
    result = record(
        """
        import asyncio, contextlib, inspect, json, time, work
        from plait import nvtx

        took, took_in_all, shared = {}, {}, nvtx.annotate("shared")

        @contextlib.contextmanager
        def phase(name):
            with nvtx.annotate(name): yield

        async def turns(name, count):
            began = time.monotonic()
            for _ in range(count):
                with nvtx.annotate("turn"): helper(name)
                await asyncio.sleep(0)
            took[name] = time.monotonic() - began

        @nvtx.annotate
        def helper(name): globals()[name + "_work"]()
        def plain_work(): work.spin(0.02)
        def other_work(): work.spin(0.02)
        def wrapped_work(): work.spin(0.02)
        def decorated_work(): work.spin(0.02)

        async def plain():
            with shared, nvtx.annotate("plain"): await turns("plain", 3)
        async def other():
            async with shared, nvtx.annotate("other"): await turns("other", 12)
        async def wrapped():
            with phase("wrapped"): await turns("wrapped", 6)
        @nvtx.annotate
        async def decorated(): await turns("decorated", 9)

        async def timed(function):
            began = time.monotonic()
            await function()
            took_in_all[function.__name__] = time.monotonic() - began

        async def main(): await asyncio.gather(*map(timed, [plain, other, wrapped, decorated]))

        assert inspect.iscoroutinefunction(decorated)
        asyncio.run(main())
        print(json.dumps({name: [took[name], took_in_all[name]] for name in took}))
        """,
        python=package_python,
    )
    ranges = result.ranges()
    for name, (inside_s, around_s) in result.answer.items():
        assert inside_s <= ranges[name]["total_s"] <= around_s + CLOCK_ERROR_S
        assert result.cpu(f"range={name}", "function=*_work") == result.cpu(f"function={name}_work") > 0
    assert ranges["shared"]["min_s"] < ranges["other"]["total_s"] <= ranges["shared"]["max_s"]
    inside = result.ranges("--filter=range=wrapped")
    assert {name: row["count"] for name, row in inside.items()} == {"wrapped": 1, "turn": 6, "helper": 6}
    assert set(result.events("name", "depth", options=["--filter=range=plain"])) == {
        ("plain", 1),
        ("turn", 2),
        ("helper", 3),
    }
    assert result.warnings == []


def test_profile_is_balanced_however_it_is_left(record, package_python):
    result = record(
        """
        import sys, threading
        from plait import nvtx

        def earlier(*event): pass
        def leaf(): pass
        def fail(): raise KeyError
        def begin(): profile.enable()
        def finish(): profile.disable()
        def worker():
            leaf(), started.set(), go_on.wait(), leaf()

        profile = nvtx.Profile(linenos=False, annotate_cfuncs=False)
        begin(), leaf(), finish(), leaf()

        sys.setprofile(earlier)
        try:
            with profile: fail()
        except KeyError:
            assert sys.getprofile() is earlier and threading.getprofile() is None
        sys.setprofile(None)

        other = nvtx.Profile()
        profile.enable(), other.enable(), profile.disable(), other.disable()
        assert threading.getprofile() is None

        started, go_on = threading.Event(), threading.Event()
        thread = threading.Thread(target=worker, name="worker")
        with profile:
            thread.start(), started.wait()
        go_on.set(), thread.join()
        """,
        python=package_python,
    )
    assert result.warnings == []
    assert result.events("name", options=["--filter=thread=MainThread"])[:3] == ["leaf", "finish", "fail"]
    assert result.events("name", "depth", options=["--filter=thread=worker", "--filter=range=leaf"]) == [
        ("leaf", 2)
    ]


def test_running_a_script_with_a_range_around_every_call(record, script):
    program = script("import sys\ndef work():\n    print(__name__, sys.argv[1:])\nwork()\nsys.exit(3)")
    result = record([sys.executable, "-m", "plait.nvtx", program, "--foo", "--no-linenos"], status=3)

    assert result.done.stdout == "__main__ ['--foo', '--no-linenos']\n"
    assert result.events("name")[1:] == ["program.py:2(work)"]


def test_threads_share_objects(record, package_python):
    result = record(
        """
        import threading
        from plait import nvtx
        shared, own = nvtx.annotate("shared"), nvtx.get_domain("own")
        attributes = own.get_event_attributes("changing")
        def run(number):
            for i in range(5000):
                with shared, nvtx.annotate(f"name {i % 50}", None, f"domain {i % 5}", f"kind {i % 7}"):
                    own.push_range(attributes, payload=[number, i]), own.pop_range()
                    own.get_event_attributes(payload=i)
        threads = [threading.Thread(target=run, args=[number]) for number in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        """,
        python=package_python,
    )
    counts = {name: row["count"] for name, row in result.ranges().items()}
    assert counts == {"shared": 20000, "changing": 20000, **{f"name {i}": 400 for i in range(50)}}
    assert {code for code, _ in result.warnings} <= {"stalled"}


def test_samples_carry_their_ranges(record):
    result = record("""
        import work
        from plait import nvtx
        for step in range(10):
            with nvtx.annotate("step"):
                with nvtx.annotate("forward", domain="model"): work.spin(0.03)
                with nvtx.annotate("backward", domain="model"): work.spin(0.06)
                work.spin(0.01)
    """)
    whole = result.selected("range=step")
    rows = result.rows("hotspots", "--group-by=range", "--filter=range=step")
    assert {row["range"]: row["self"] / whole["cpu_s"] for row in rows} == {
        name: share_of(share, whole["samples"])
        for name, share in (("forward", 0.3), ("backward", 0.6), ("step", 0.1))
    }
    assert {name: row["cpu_s"] for name, row in result.ranges().items()} == {
        name: result.cpu(f"range={name}") for name in ("step", "forward", "backward")
    }
    assert result.cpu("domain=model") == result.cpu("range=forward", "range=backward@model")
    assert result.cpu("range=step", "domain=model") == 0
    assert result.cpu("range!=step") + whole["cpu_s"] == pytest.approx(result.cpu())
    for frames in result.stacks("range=forward", frames="python", options=["--range-frames"]):
        assert names(frames)[:3] == ["[step]", "[forward]", "<module>"]


def test_a_decorator_stays_balanced_when_signal_handlers_raise(record, package_python):
    result = record(
        """
        import signal
        from plait import nvtx
        @nvtx.annotate
        def nothing(): pass
        def ring(*_): raise TimeoutError
        signal.signal(signal.SIGALRM, ring)
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.0001)
                while True: nothing()
            except TimeoutError: pass
        nvtx.mark("end")
        """,
        python=package_python,
    )
    assert result.events("depth", options=["--filter=range=end"]) == [0] and result.warnings == []


OUT_OF_ORDER = {
    "generators": """
        def run(block, turns):
            with block:
                for _ in range(turns): yield
        def go(blocks): list(itertools.zip_longest(*map(run, blocks, (1, 3, 2)), pause()))
    """,
    "greenlets": """
        def run(block, turns):
            with block: wait(turns)
        def go(blocks): take_turns([lambda b=b, n=n: run(b, n) for b, n in zip(blocks, (1, 3, 2))])
    """,
}
TURNS = """
        import greenlet, itertools, time
        from plait import cuda, nvtx
        def pause():
            while len(naps) < 3: yield naps.append(time.sleep(0.1))
        naps, main = [], greenlet.getcurrent()
        def wait(turns):
            for _ in range(turns): main.switch()
        def take_turns(functions):
            runners = [greenlet.greenlet(function) for function in functions]
            for _ in range(4):
                [runner.switch() for runner in runners if not runner.dead], time.sleep(0.1)
"""


def check_turns(result):
    """Three ranges begin together, and end after one, three and two naps."""
    (first, short), (second, long), (third, middle) = result.events("start_s", "end_s")
    assert first < second < third < short - 0.09 < middle - 0.18 < long - 0.27
    assert result.warnings == []


@pytest.mark.parametrize("how", OUT_OF_ORDER)
@pytest.mark.parametrize(
    "blocks", ["map(nvtx.annotate, 'abc')", "[nvtx.annotate('a')] * 3", "map(cuda.nvtx.range, 'abc')"]
)
def test_blocks_that_are_left_out_of_order_keep_their_own_time(record, how, blocks):
    check_turns(record(f"{TURNS}{OUT_OF_ORDER[how]}\n        go({blocks})"))


@pytest.mark.parametrize("options", [[], ["--range-function=__main__:wait"]])
def test_calls_in_greenlets_keep_their_own_time(record, options):
    decorate = "pass" if options else "wait = nvtx.annotate(wait)"
    check_turns(
        record(
            f"{TURNS}        {decorate}; take_turns([lambda n=n: wait(n) for n in (1, 3, 2)])",
            options=options,
        )
    )
