"""Each export is read by its real consumer, whose totals are those of `plait report`."""

import json
import pstats
import re
import subprocess

import pytest
from playwright.sync_api import expect
from support.native import go
from support.plait import ROOT, lacking, plait
from support.trace_processor import trace_processor
from support.viewer import chromium

NAME = '=a;b,"c"\n\U00020730'
PROGRAM = f"""
    import sys, threading, time, work
    from plait import nvtx
    library = work.load(sys.argv[1])

    def native(): library.burn(work.seconds(0.2))
    def recurse(depth): recurse(depth - 1) if depth else work.spin(0.1)
    def nap(): time.sleep(0.1)
    def hoard(): return bytes(20_000_000)
    def odd(): work.spin(0.05)
    fields = [field for field in ("co_name", "co_qualname") if hasattr(odd.__code__, field)]
    odd.__code__ = odd.__code__.replace(co_filename="\\udcff.py", **dict.fromkeys(fields, {NAME!r}))

    thread = threading.Thread(target=native, name="helper")
    thread.start()
    with nvtx.annotate("step", domain="train"):
        recurse(3)
    nap()
    kept = hoard()
    odd()
    thread.join()
"""


@pytest.fixture
def result(record, build, package):
    return record(PROGRAM, build.library("burn.c"), options=["-a", "all"])


def export(result, kind, *options):
    plait("export", result.path, "--format", kind, "-o", f"export.{kind}", *options)
    return f"export.{kind}"


def pprof(path, *options):
    command = [go(), "tool", "pprof", "-nodefraction=0", *options, path]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def sum_in_pprof(path, unit, *options):
    return int(re.search(r"accounting for (\d+)", pprof(path, "-top", f"-unit={unit}", *options))[1])


def test_pprof(result):
    path, totals = export(result, "pprof"), result.totals

    def seconds(*options):
        return pytest.approx(sum_in_pprof(path, "ns", *options) / 1e9, abs=2e-6)

    assert seconds() == totals["cpu_s"] and seconds("-sample_index=wait") == totals["wait_s"]
    for metric in "allocated", "peak", "live":
        assert sum_in_pprof(path, "B", f"-sample_index={metric}") == totals[f"{metric}_bytes"]
    assert seconds("-tagfocus=thread=helper") == result.cpu("thread=helper") > 0.15
    assert seconds("-tagfocus=range=step") == result.cpu("range=step") > 0.05
    assert seconds("-focus=^program.native$") == result.cpu("function=native")
    raw = pprof(path, "-raw")
    assert NAME in raw and "\\xff.py" in raw and re.search(r"program\.native \S+program\.py:6\b", raw)

    export(result, "pprof", "--metric", "wall", "--filter", "function=nap")
    nap = result.selected("function=nap")
    assert seconds() == nap["cpu_s"] + nap["wait_s"] > 0.09


def test_pstats(result):
    stats = pstats.Stats(export(result, "pstats"))
    (recursion,) = [figures for (_, _, name), figures in stats.stats.items() if name == "recurse"]

    assert stats.total_tt == pytest.approx(result.totals["cpu_s"], abs=2e-6)
    for row in result.rows("hotspots"):
        if row["function"] in ("native", "recurse", "spin", "count_to"):
            figures = stats.stats[row["file"], row["line"], row["function"]]
            assert figures[2:4] == pytest.approx((row["self"], row["total"]), abs=2e-6)
    samples, _, _, total, callers = recursion
    assert samples == result.selected("function=recurse")["samples"]
    assert {name: figures[3] for (_, _, name), figures in callers.items()} == dict.fromkeys(
        ["<module>", "recurse"], total
    )
    assert ("\\xff.py", 10, NAME) in stats.stats
    stats.sort_stats("cumulative").print_stats().print_callers().print_callees()
    assert "only times" in plait("export", "--format=pstats", "--metric=peak", result.path, status=2).stderr


def test_speedscope(result):
    app = ROOT / "node_modules/speedscope/dist/release/index.html"
    if not app.exists():
        lacking("speedscope")
    path = export(result, "speedscope")
    with open(path, encoding="utf-8") as file:
        document = json.load(file)
    sums = {its["name"].split(",")[0]: sum(its["weights"]) / 1e9 for its in document["profiles"]}

    assert sum(sums.values()) == pytest.approx(result.totals["cpu_s"], abs=2e-6)
    assert sums["helper"] == pytest.approx(result.cpu("thread=helper"), abs=2e-6)
    assert {"name": NAME, "file": "\\xff.py", "line": 10} in document["shared"]["frames"]

    export(result, "speedscope", "--filter", "thread=helper")
    with chromium() as browser:
        page = browser.new_page()
        page.route(re.compile("^http"), lambda route: route.abort())
        page.goto(app.as_uri())
        page.locator("input[type=file]").set_input_files(path)
        page.get_by_text("Sandwich").click()
        row = page.get_by_role("row").filter(has_text=re.compile("native$"))
        expect(row).to_contain_text(re.compile(r"\dms"), timeout=60_000)
        shown = float(re.search(r"([\d.]+)ms", row.inner_text())[1])
    assert shown / 1000 == pytest.approx(result.cpu("function=native"), abs=2e-5)


def test_a_failed_export_leaves_the_earlier_file_and_says_why(result, tmp_path):
    (tmp_path / "kept").write_text("earlier")
    for kind in "speedscope", "pstats":
        done = plait(
            "export", "--format", kind, "--filter=function=none", "-o", "kept", result.path, status=1
        )
        assert done.stderr.startswith("plait: nothing is selected")

    assert (tmp_path / "kept").read_text() == "earlier" and not list(tmp_path.glob(".plait-*"))
    assert "No space left" in plait("export", "--format=pprof", "-o/dev/full", result.path, status=1).stderr


TRACED = """
    import asyncio, os, threading, time, work
    from plait import nvtx

    def helper():
        with nvtx.annotate("outer", domain="d", payload=7, category="io"):
            for _ in range(500):
                with nvtx.annotate(NAME, domain="d"), nvtx.annotate("inner", domain="d"):
                    pass
            work.spin(0.1)
            time.sleep(0.05)

    async def request(number):
        with nvtx.annotate("request"):
            await asyncio.sleep(0.01 * number)

    async def serve():
        await asyncio.gather(*map(request, [3, 1, 2]))

    thread = threading.Thread(target=helper, name="helper")
    thread.start()
    nvtx.push_range("crosses", domain="a"), nvtx.push_range("crossed", domain="b")
    work.spin(0.1)
    nvtx.pop_range(domain="a"), nvtx.mark("here"), nvtx.pop_range(domain="b")
    asyncio.run(serve())
    thread.join()
    queue = nvtx.get_domain("d").get_counter("queue", int)
    for value in 3, 5, 4:
        queue.sample(value)
    os.system("true")
""".replace("NAME", repr(NAME))


@pytest.mark.parametrize("kind, prefix", [("perfetto", "debug"), ("chrome", "args")])
def test_traces(record, package, kind, prefix):
    def summed(argument, condition="1"):
        value = f"extract_arg(arg_set_id, '{prefix}.{argument}')"
        return f"select json_quote(total({value}) / 1e9) from slice where {condition}"

    result = record(TRACED)
    with trace_processor() as ask:
        problems, ranges, cpu, wait, spin, values, payload = ask(
            export(result, kind),
            "select json_group_array(name) from stats where value and severity in ('error', 'data_loss')",
            """select json_group_object(name, json_array(count, total)) from
               (select name, count(*) count, sum(dur) / 1e9 total
                from slice where category = 'range' group by name)""",
            summed("cpu_ns"),
            summed("wait_ns"),
            "select json_quote(sum(dur) / 1e9) from slice where name = 'spin'",
            """select json_group_array(value) from
               (select value from counter join track on track.id = track_id
                where name like 'd:queue%' order by ts)""",
            summed("payload", "name = 'outer'"),
        )
        (of_helper,) = ask(export(result, kind, "--filter=thread=helper"), summed("cpu_ns"))

    assert problems == [] and ranges.pop("here") == [1, 0] and values == [3, 5, 4] and payload == 7e-9
    assert ranges == {
        name: [row["count"], pytest.approx(row["total_s"], abs=2e-6)] for name, row in result.ranges().items()
    }
    assert ranges[NAME][0] == 500 and ranges["request"][0] == 3
    assert [cpu, wait] == pytest.approx([result.totals["cpu_s"], result.totals["wait_s"]], abs=2e-6)
    assert of_helper == pytest.approx(result.cpu("thread=helper"), abs=2e-6)
    assert spin == pytest.approx(result.cpu("function=spin"), rel=0.3)


def test_what_is_read_in_a_terminal_cannot_steer_it(record):
    result = record("""
        import work
        def odd(): work.spin(0.1)
        odd.__code__ = odd.__code__.replace(co_filename="\\x1b[1m.py")
        odd()
    """)
    files = "".join(file for file, _, _ in pstats.Stats(export(result, "pstats")).stats)
    for text in files, pprof(export(result, "pprof"), "-raw"):
        assert "\x1b" not in text and "\\x1b[1m.py" in text
