"""Each export is read by its real consumer, whose totals are those of `plait report`."""

import json
import pstats
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect
from support.plait import ROOT, lacking, plait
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
    command = [shutil.which("go") or lacking("go"), "tool", "pprof", "-nodefraction=0", *options, path]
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
