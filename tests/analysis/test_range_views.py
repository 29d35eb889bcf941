"""The views and keys of ranges."""

import csv
import io
import statistics
import sys

import pytest
from support.plait import names, plait

pytestmark = pytest.mark.usefixtures("package")

LOOP = """
    import plait, threading, time, work
    from plait import nvtx

    def forward(): work.spin(0.003)
    def save_checkpoint(): work.spin(0.4)
    def compact(): work.spin(0.4)
    def helper(): compact()
    def on_another_thread():
        thread = threading.Thread(target=helper, name="janitor")
        thread.start(), thread.join()

    def train():
        loss = nvtx.get_domain().get_counter("loss", float)
        for step in range(200):
            with nvtx.annotate("step", payload=step):
                with nvtx.annotate("forward"): forward()
                if step == 137: PLANTED
            loss.sample(100 - step)
    train()
"""


@pytest.fixture
def loop(record):
    return lambda planted="save_checkpoint()": record(LOOP.replace("PLANTED", planted))


@pytest.mark.parametrize(
    ("planted", "function", "thread", "state"),
    [
        ("save_checkpoint()", "save_checkpoint", "MainThread", "cpu"),
        ("on_another_thread()", "helper", "janitor", "cpu"),
        ("time.sleep(1)", "train", "MainThread", "sleep"),
    ],
)
def test_outliers_names_the_slow_step_and_its_cause(loop, planted, function, thread, state):
    result = loop(planted)
    report = result.report("outliers", "--range=step")
    first = report["rows"][0]

    assert report["instances"][0]["payload"] == 137 and len(report["instances"]) == 2
    assert (first["function"], first["thread"], first["state"]) == (function, thread, state)
    assert result.report("outliers") == report
    alone = result.rows("outliers", "--range=step", "--slowest=1")[0]
    assert alone["slow_s"] - alone["typical_s"] == pytest.approx(1 if state == "sleep" else 0.4, rel=0.2)
    assert result.report("outliers", "--range=step", "--slower-than=390ms")["instances"][0]["payload"] == 137

    (finding,) = [row for row in result.rows("summary") if "report outliers" in row["next_command"]]
    assert "One step was slow" in finding["title"] and "payload 137" in finding["detail"]
    assert function in result.text("outliers", "--range=step")


def test_more_of_the_usual_work_is_blamed_on_the_innermost_frame(loop):
    result = loop("work.spin(0.4)")
    assert result.rows("outliers", "--range=step", "--frames=python")[0]["function"] == "spin"


def test_statistics_are_those_of_the_events(loop):
    result = loop()
    took = {
        name: [duration for its, duration in result.events("name", "duration_s") if its == name]
        for name in ("step", "forward")
    }
    step = result.ranges()["step"]
    expected = {
        "count": 200,
        "total_s": sum(took["step"]),
        "self_s": sum(took["step"]) - sum(took["forward"]),
        "mean_s": statistics.mean(took["step"]),
        "median_s": statistics.median(took["step"]),
        "p99_s": statistics.quantiles(took["step"], n=100, method="inclusive")[98],
        "min_s": min(took["step"]),
        "max_s": max(took["step"]),
        "stddev_s": statistics.stdev(took["step"]),
    }
    assert {name: step[name] for name in expected} == pytest.approx(expected, abs=2e-9)
    assert result.events("payload", options=["--sort=duration_s", "--limit=1"]) == [137]
    assert "360 more events" in result.text("events")


def test_payload_and_during_pick_instances(loop):
    result = loop("on_another_thread()")
    compact = result.cpu("function=compact")

    assert result.cpu("range=step", "function=compact") == 0
    assert result.cpu("during=step", "payload=137", "function=compact") == compact > 0.35
    assert (
        result.cpu("during=step", "payload!=137", "function=compact")
        == result.cpu("during!=step", "function=compact")
        == 0
    )
    assert result.events("name", options=["--filter=payload=137"]) == ["step", "forward"]
    assert (
        result.events("name", options=["--filter=payload=13?", "--filter=range=forward"]) == ["forward"] * 10
    )
    assert result.ranges("--filter=range=step", "--filter=payload!=0")["forward"]["count"] == 199
    assert (
        result.rows("hotspots", "--group-by=during,function", "--frames=python", "--filter=thread=janitor")[
            0
        ]["during"]
        == "step"
    )

    by_payload = {row["payload"]: row["self"] for row in result.rows("hotspots", "--group-by=payload")}
    assert sum(by_payload.get(step, 0) for step in range(10, 20)) == pytest.approx(result.cpu("payload=1?"))
    rows = result.rows("ranges", "--group-by=payload")
    assert {row["payload"]: row["cpu_s"] for row in rows if row["name"] == "step"} == {
        step: by_payload.get(step, 0) for step in range(200)
    }


def test_a_counter_in_the_timeline(loop):
    result = loop()
    rows = result.rows("timeline", "--metric=counter:loss", "--bin=5ms")
    values = [row["value"] for row in rows if row["value"] is not None]

    assert rows[0]["value"] is None and sum(row["samples"] for row in rows) == 200
    assert values == sorted(values, reverse=True) and values.count(-36) > 50  # held through the slow step
    assert (max(row["max"] or 0 for row in rows), rows[-1]["min"]) == (100, -99)
    assert "█" in result.text("timeline", "--metric=counter:loss")
    assert (
        "the result has 'loss'"
        in plait("report", "timeline", result.path, "--metric=counter:lose", status=1).stderr
    )


def test_names_stay_text_and_wrong_calls_are_explained(record):
    result = record("""
        from plait import nvtx
        with nvtx.annotate('=1+1,"a"\\n', category="@x", payload=-2): pass
        with nvtx.annotate("step", payload=[1, 2]): pass
    """)
    first, second = csv.DictReader(io.StringIO(result.text("events", "--format=csv")))
    assert (first["name"], first["category"], first["payload"], second["payload"]) == (
        '\'=1+1,"a"\n',
        "'@x",
        "-2",
        "[1, 2]",
    )

    for arguments, status, words in (
        (["outliers", "--range=stpe"], 1, "did you mean 'step'"),
        (["outliers"], 2, "--range NAME"),
        (["hotspots", "--range=step"], 2, "--filter range=step"),
        (["ranges", "--slowest=3"], 2, "outliers view only"),
        (["events", "--filter=function=f"], 2, "has no frames"),
    ):
        assert words in plait("report", *arguments, result.path, status=status).stderr
    assert "no instance" in result.text("outliers", "--range=step")
    assert "no range was recorded" in record([sys.executable, "-c", "pass"]).text("ranges")


SERVER = """
    import asyncio, work

    def parse(): work.spin(0.002)
    def rebuild_index(): work.spin(0.4)

    class App:
        async def handle(self, number):
            parse()
            await asyncio.sleep(0.002)
            if number == 77: rebuild_index()
            await asyncio.sleep(0.001)

    async def client(first):
        for number in range(first, 200, 4): await App().handle(number)

    async def main(): await asyncio.gather(*map(client, range(4)))
"""


def test_a_slow_request_among_interleaved_tasks(record, script, python):
    script(SERVER, "server.py")
    result = record(
        "import asyncio, server; asyncio.run(server.main())",
        python=python,
        options=["--range-function=server:App.handle"],
    )

    assert result.warnings == []
    ((name, row),) = result.ranges().items()
    assert (row["domain"], name, row["count"]) == ("server", "App.handle", 200) and row["min_s"] > 0.004
    assert result.rows("outliers", "--range=App.handle")[0]["function"] == "rebuild_index"
    assert result.cpu("range=App.handle", "function=spin") == result.cpu("function=spin")
    assert all(
        names(frames)[:2] != ["[App.handle]"] * 2 for frames in result.stacks(options=["--range-frames"])
    )


def test_range_function_needs_no_change_to_the_program(record, python):
    result = record(
        """
        import sys, threading
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        def fail(): raise KeyError
        def items(): yield from range(3)
        try: fail()
        except KeyError: pass
        thread = threading.Thread(target=fib, args=[5])
        thread.start(), thread.join()
        print(fib(10), list(items()), sys.getprofile(), sys.gettrace())
        """,
        python=python,
        options=[f"--range-function=__main__:{name}" for name in ("fib", "fail", "items", "missing")],
    )
    assert result.done.stdout == "55 [0, 1, 2] None None\n"
    assert {name: row["count"] for name, row in result.ranges().items()} == {
        "fib": 177 + 15,
        "fail": 1,
        "items": 1,
    }
    ((code, message),) = result.warnings
    assert code == "range_function" and "__main__:missing" in message


def test_a_slow_await_is_not_blamed_on_other_tasks(record, script):
    script(
        SERVER.replace("rebuild_index()\n", "await asyncio.sleep(0.25)\n").replace(
            "range(first, 200, 4)", "range(first, 800, 4)"
        ),
        "server.py",
    )
    result = record(
        "import asyncio, server; asyncio.run(server.main())", options=["--range-function=server:handle"]
    )
    rows = result.rows("outliers", "--range=App.handle", "--slower-than=250ms")

    # On a busy machine other instances are as slow, because they wait for the loop or for a CPU.
    assert rows[0]["own"] and rows[0]["state"] in ("await", "loop", "other")
    assert all(row["slow_s"] < 0.02 for row in rows if row["function"] == "parse" and row["own"])


def test_time_that_was_not_seen_is_not_off_the_cpu(loop):
    result = loop("nvtx.mark('before'), plait.pause(), work.spin(1), plait.resume(), save_checkpoint()")
    (start,) = result.events("start_s", options=["--filter=range=before"])
    for options in [], ["--filter=range!=forward"], [f"--time=:{start + 0.5}"]:
        report = result.report("outliers", "--range=step", "--slowest=1", *options)
        off = sum(row["slow_s"] for row in report["rows"] if row["state"] == "other")
        assert off < report["instances"][0]["duration_s"] - 1.35


def test_a_request_that_never_ends_is_unfinished(record, python):
    result = record(
        """
        import asyncio, os
        async def handle(): await asyncio.sleep(100)
        async def main():
            task = asyncio.ensure_future(handle())
            await asyncio.sleep(0.2), os._exit(0)
        asyncio.run(main())
        """,
        python=python,
        options=["--range-function=__main__:handle", "--domain=typo"],
    )
    ((took, unfinished),) = result.events("duration_s", "unfinished")
    assert took > 0.19 and unfinished
    assert {code for code, _ in result.warnings} == {"unfinished_range", "unknown_domain"}


def test_the_larger_of_two_causes_comes_first(record):
    program = LOOP.replace(
        "PLANTED", "save_checkpoint(), save_checkpoint()\n                if step == 0: compact()"
    )
    assert record(program).rows("outliers", "--range=step")[0]["function"] == "save_checkpoint"
