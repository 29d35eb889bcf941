"""The viewer in Chromium. Its numbers are those of `plait report`, and its console stays empty."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.attaching import running
from support.notebook import kernel
from support.plait import PACKAGE, PROGRAMS, ROOT, Recording, names, plait
from support.viewer import Screen, chromium, serving

MARKUP = "<img src=x onerror=console.error(1)></script><b>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def screen(browser):
    screen = Screen(browser)
    yield screen
    screen.context.close()
    assert screen.errors == []
    assert [url for url in screen.requests if not re.match(r"http://127\.0\.0\.1:|data:|file:", url)] == []


@pytest.fixture(scope="module")
def result(tmp_path_factory, build):
    path = tmp_path_factory.mktemp("viewed") / "everything.plait"
    command = [sys.executable, PROGRAMS / "everything.py", build.library("burn.c")]
    plait("record", "-q", "-a", "all", "-o", path, *command, env={**os.environ, "PYTHONPATH": str(PACKAGE)})
    return Recording(path)


@pytest.fixture(scope="module")
def url(result):
    with serving("--read-only", result.path) as server:
        yield server.url


def check_same(shown, reported, name, *fields):
    """The table has those rows and no others."""

    def reduced(rows, name):
        return sorted((row[name], *(row[field] for field in fields)) for row in rows)

    assert shown and reduced(shown, "name") == reduced(reported, name)


def roots(result, *options):
    return [row for row in result.rows("bottom-up", *options) if row["depth"] == 0]


def test_from_configuring_to_the_line_that_calls_blas(screen, script):
    program = """
        import time
        import numpy as np

        def multiply(matrix):
            return matrix @ matrix  # the call site

        matrix = np.ones((700, 700))
        end = time.process_time() + 2
        while time.process_time() < end:
            multiply(matrix)
    """
    script(program)
    with serving(env={**os.environ, "OPENBLAS_NUM_THREADS": "1"}) as server:
        page = screen.open(server.url)
        page.get_by_label("Command", exact=True).fill(f"{shlex.quote(sys.executable)} program.py")
        page.get_by_label("Interval", exact=True).fill("2ms")
        line = f"plait record -o program-1.plait -a hotspots,threading --interval 2ms -- {sys.executable}"
        expect(page.get_by_label("Equivalent command line")).to_contain_text(line)
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_label("Top functions").first).to_contain_text("dgemm_kernel")

        screen.tab("Bottom-up")
        hotspot = screen.lines("bottom-up").first
        expect(hotspot).to_contain_text(re.compile("dgemm_kernel.*openblas"))
        expect(hotspot.locator(".badge.native.library")).to_have_text("C")
        hotspot.click()
        caller = screen.line("Call stack", "multiply")
        expect(caller.locator(".badge.python.own")).to_have_text("py")
        caller.dblclick()
        expect(page.locator(".source [aria-selected]")).to_contain_text("# the call site")

        screen.tab("Bottom-up")
        screen.choose("Frames", "Only user functions")
        rows = screen.rows("bottom-up")
        assert rows[0]["name"] == "multiply"
        check_same(rows, roots(Recording("program-1.plait"), "--frames=user"), "function", "total")


def test_pausing_and_stopping_a_run(screen, script):
    script("import work\nprint('<b>begun', flush=True)\nwhile True: work.spin(1)")
    with serving() as server:
        page = screen.open(server.url)
        page.get_by_label("Command", exact=True).fill(f"{shlex.quote(sys.executable)} program.py")
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_label("Output")).to_contain_text("<b>begun")
        expect(page.get_by_label("Progress")).to_contain_text("most in spin")
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        assert json.loads(plait("control", "status", "--format=json").stdout)["state"] == "paused"
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_label("The run")).to_contain_text("Signal 15")
        screen.settle()

    totals = Recording("program-1.plait").totals
    assert totals["complete"] and totals["paused_s"] > 0


def test_attaching_from_the_process_list(screen, script):
    program = script("import work\nprint(flush=True)\nwhile True: work.spin(1)")
    with running([sys.executable, program, MARKUP]) as target, serving() as server:
        page = screen.open(server.url)
        screen.choose("Target", "Attach to a running process")
        expect(page.get_by_label("Equivalent command line")).to_contain_text("No process is chosen")
        page.get_by_role("searchbox", name="Find").fill(str(program))
        expect(page.get_by_role("radiogroup")).to_contain_text(MARKUP)
        page.get_by_role("radio").check()
        page.get_by_role("checkbox", name="Memory Peaks").check()
        line = f"plait record -o program-1.plait -a hotspots,threading,memory --pid {target.pid} --inject"
        expect(page.get_by_label("Equivalent command line")).to_have_text(line)
        page.get_by_role("checkbox", name="Memory Peaks").uncheck()
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_label("Progress")).to_contain_text("most in spin")
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_label("Top functions").first).to_contain_text("spin")
        assert target.poll() is None and Recording("program-1.plait").totals["waits_sampled"]


def test_a_notebooks_report_works_inside_its_frame(screen, package, tmp_path):
    with kernel() as run:
        run("%load_ext plait")
        shown = run(
            "%%plait\ndef slow():\n    return sum(n * n for n in range(5_000_000))  # </iframe>\nslow()"
        )
    (tmp_path / "notebook.html").write_text(f"<h1>Notebook</h1>{shown['display_data']['text/html']}")
    screen.page.goto((tmp_path / "notebook.html").as_uri())
    report = screen.page.frame_locator("iframe")

    expect(report.get_by_label("Top functions").first).to_contain_text("slow")
    report.get_by_role("navigation").get_by_role("link", name="Top-down").click()
    report.get_by_role("row").filter(has_text="slow").first.dblclick()
    expect(report.locator(".source")).to_contain_text("# </iframe>")
    expect(screen.page.get_by_role("heading", name="Notebook")).to_be_visible()


def test_configurations_are_saved_and_copied(screen, tmp_path):
    environment = {**os.environ, "XDG_CONFIG_HOME": str(tmp_path / "settings")}
    with serving(env=environment) as server:
        page = screen.open(server.url)
        screen.choose("Configuration", "Memory consumption")
        page.get_by_label("Command", exact=True).fill("a.py 'two words'")
        page.get_by_label("Name", exact=True).fill("mine")
        for action, name in ("Save", "mine"), ("Copy", "mine copy"):
            page.get_by_role("button", name=action).click()
            expect(page.get_by_text(f"Saved as “{name}”")).to_be_visible()
        screen.settle()
    with serving(env=environment) as server:
        page = screen.open(server.url)
        screen.choose("Configuration", "mine copy")
        expect(page.get_by_label("Equivalent command line")).to_contain_text("memory -- a.py 'two words'")


def test_the_summary(screen, url, result):
    page, totals = screen.open(url), result.totals

    expect(page.locator('[data-tile="CPU time"] strong')).to_have_text(f"{totals['cpu_s']:.2f} s")
    expect(page.locator('[data-tile="Samples"]')).to_have_text(f"Samples{totals['samples']:,}None lost")
    check_same(screen.rows("Top functions"), result.rows("hotspots", "--limit=6"), "function", "self")
    check_same(screen.rows("Top ranges"), result.rows("ranges"), "name", "count", "total_s", "max_s")
    bars = page.get_by_label("Busy CPUs", exact=True).locator(".bar")
    heights = bars.evaluate_all("(bars) => bars.map((bar) => Number(bar.dataset.value))")
    assert heights == [row["elapsed_s"] for row in result.rows("utilization")]
    assert int(page.locator('[data-curve="heap"]').get_attribute("data-value")) == totals["peak_bytes"]
    expect(page.get_by_text("Configure analysis")).to_have_count(0)


def test_each_finding_of_the_example_leads_to_evidence(screen, record, package):
    result = record([sys.executable, ROOT / "examples/training.py"], options=["-a", "all"])
    with serving("--read-only", result.path) as server:
        page = screen.open(server.url)
        links = page.get_by_role("link", name="Show evidence")
        assert links.count() >= 2
        for index in range(links.count()):
            links.nth(index).click()
            screen.settle()
            assert screen.state["tab"] != "summary" and page.locator(".pane .notice").count() == 0
            page.go_back()
            screen.settle()


@pytest.mark.parametrize("metric", ["cpu", "wait", "peak"])
def test_the_roots_of_the_bottom_up_tree(screen, url, result, metric):
    screen.open(url, tab="bottom-up", metric=metric)
    check_same(screen.rows("bottom-up"), roots(result, "--metric", metric), "function", "total")


def test_trees_open_by_the_keys(screen, url, result):
    page = screen.open(url, tab="bottom-up")
    page.get_by_role("treegrid").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    shown = {row["name"]: row["total"] for row in screen.rows("bottom-up")[:4]}
    reported = [row for row in result.rows("bottom-up") if row["depth"] <= 1][:4]
    assert shown == {row["function"]: row["total"] for row in reported}
    assert shown.keys() == {"spin", "culprit", "usual", "wait"}

    screen.line("bottom-up", "usual").dblclick()
    expect(page.locator(".source [aria-selected]")).to_contain_text("spin(0.008)")
    page.go_back()
    expect(screen.line("bottom-up", "usual")).to_have_attribute("aria-selected", "true")

    screen.tab("Top-down")
    nodes = {(row["function"], row["self"], row["total"]) for row in result.rows("top-down")}
    rows = [(row["name"], row["self"], row["total"]) for row in screen.rows("top-down") if row["total"]]
    assert set(rows) <= nodes and {"<module>", "culprit", "spin"} <= {name for name, _, _ in rows}


def test_callers_and_callees(screen, url, result):
    screen.open(url, tab="callers", frames="python")
    screen.line("Functions", "spin").click()
    callers = [row for row in result.rows("callers", "--function=spin", "--frames=python")]
    check_same(
        screen.rows("Called by"), [row for row in callers if row["relation"] == "caller"], "function", "total"
    )
    screen.line("Called by", "culprit").dblclick()
    assert [row["name"] for row in screen.rows("Calls")] == ["spin"]


def test_the_flame_graph(screen, url, result):
    page = screen.open(url, tab="flame")
    whole, part = result.cpu(), result.cpu("function=culprit")
    box = page.locator(".box", has_text="culprit")
    width = page.locator(".flame").bounding_box()["width"]
    assert box.bounding_box()["width"] == pytest.approx(width * part / whole, abs=1)

    page.get_by_label("Search functions").fill("culpr")
    expect(page.get_by_text(f"matches, {100 * part / whole:.1f}%")).to_be_visible()
    expect(page.locator(".box.found")).to_have_count(1)
    box.click()
    screen.settle()
    assert box.bounding_box()["width"] == pytest.approx(width, abs=1)
    page.reload()
    screen.settle()
    assert box.bounding_box()["width"] == pytest.approx(width, abs=1)
    screen.open(url, tab="flame", filter="function=culprit", search="spin")
    share = (
        sum(
            row["value"]
            for row in result.rows("stacks", "--filter=function=culprit")
            if "spin" in names(row["frames"])
        )
        / part
    )
    expect(page.get_by_text(f"matches, {100 * share:.1f}%")).to_be_visible()


def test_the_stack_pane_pages_through_the_stacks_of_the_selection(screen, url, result):
    page = screen.open(url, tab="bottom-up", frames="python")
    screen.line("bottom-up", "spin").click()
    stacks = result.rows("stacks", "--frames=python", "--filter=function=spin")
    stacks = [stack for stack in stacks if stack["frames"][-1]["function"] == "spin"]
    for number, stack in enumerate(stacks[:3], 1):
        shown = [row["name"] for row in screen.rows("Call stack")]
        assert shown == [frame["function"] for frame in reversed(stack["frames"])]
        assert float(page.locator(".weight .meter").get_attribute("data-value")) == stack["value"]
        expect(page.get_by_text(f"{number} of {len(stacks)}")).to_be_visible()
        page.get_by_label("Next stack").click(force=True)


@pytest.mark.parametrize(
    ("function", "file", "text"), [("usual", "everything.py", "spin(0.008)"), ("hidden", "burn.c", "inlined")]
)
def test_source_with_its_heat(screen, url, result, function, file, text):
    page = screen.open(url, tab="source", function=function, file=file)
    assert function in [row["name"] for row in screen.rows("Call stack")]
    shown = {row["line"]: (row["self"], row["total"]) for row in screen.rows("Source")}
    assert shown == {
        row["line"]: (row["self"], row["total"]) for row in result.rows("source", "--file", file)
    }
    expect(page.locator(".source [aria-selected]")).to_contain_text(text)


def test_the_tables(screen, url, result):
    screen.open(url, tab="threads")
    check_same(screen.rows("Threads"), result.rows("threads"), "thread", "cpu_s", "lock_wait_s", "sleep_s")
    screen.tab("Waits")
    (wait,) = [
        row
        for row in result.rows("waits")
        if row["released_by"] == "hold" and row["wait_s"] > 0.2 and row["function"] == "wait"
    ]
    assert wait["wait_s"] in [row["wait_s"] for row in screen.rows("Waits")]
    expect(screen.line("Waits", wait["object"])).to_contain_text("hold on holder")
    screen.tab("GIL")
    check_same(screen.rows("GIL"), result.rows("gil"), "function", "held_s", "blocked_others_s")
    screen.tab("Memory")
    rows = screen.rows("Memory")
    check_same(rows, result.rows("memory"), "function", "peak_bytes", "live_bytes", "allocated_bytes")
    assert (rows[0]["name"], rows[0]["shown"]["peak_bytes"]) == ("hoard", "40.0 MiB")
    screen.page.get_by_role("button", name="Blocks").click()
    counts = [row["allocations"] for row in screen.rows("Memory")]
    assert counts == sorted(counts, reverse=True)


def test_a_dragged_span_filters_the_other_panes(screen, url, result):
    page, whole = screen.open(url, tab="bottom-up"), (0, result.totals["elapsed_s"])
    (inner,) = result.rows("events", "--filter=range=inner")
    span = inner["start_s"] - 0.1, inner["end_s"] - 0.1
    page.mouse.move(*screen.point("MainThread", span[0], whole))
    page.mouse.down()
    page.mouse.move(*screen.point("MainThread", span[1], whole), steps=3)
    page.mouse.up()
    screen.settle()

    time = screen.state["time"]
    assert [float(end) for end in time.split(":")] == pytest.approx(span, abs=whole[1] / 500)
    check_same(screen.rows("bottom-up"), roots(result, "--time", time), "function", "total")
    screen.tab("Threads")
    check_same(screen.rows("Threads"), result.rows("threads", "--time", time), "thread", "cpu_s", "life_s")
    page.go_back()
    page.go_back()
    check_same(screen.rows("bottom-up"), roots(result), "function", "total")


def test_the_timeline_shows_ranges_and_who_ended_a_wait(screen, url, result):
    page, whole = screen.open(url, tab="timeline"), (0, result.totals["elapsed_s"])
    (inner,) = result.rows("events", "--filter=range=inner")
    middle = (inner["start_s"] + inner["end_s"]) / 2
    page.mouse.move(*screen.point("MainThread", middle, whole, below=36))
    expect(page.get_by_role("tooltip")).to_contain_text(re.compile("^step.*Payload 20$"))
    colour = page.locator('[data-track="MainThread"] canvas').evaluate(
        "(canvas, part) => [...canvas.getContext('2d').getImageData(canvas.width * part, 30, 1, 1).data]",
        middle / whole[1],
    )
    assert colour == [255, 0, 0, 255]

    ready = result.rows("events", "--filter=range=ready")[0]["start_s"]
    tracks = json.loads(page.request.get(f"{url}api/views/tracks", params=screen.state).text())["tracks"]
    (waits,) = [track["waits"] for track in tracks if track["thread"] == "waiter"]
    wait = max(waits, key=lambda wait: wait["end_s"] - wait["start_s"])
    assert wait["end_s"] < ready
    page.mouse.move(*screen.point("waiter", (wait["start_s"] + wait["end_s"]) / 2, whole))
    expect(page.get_by_role("tooltip")).to_contain_text(re.compile("^Lock wait.*Ended by hold on holder$"))
    expect(page.locator(".arrow.up")).to_be_visible()
    expect(page.locator('[data-track="Heap"]')).to_contain_text("MiB")
    page.mouse.move(*screen.point("loss", middle, whole))
    expect(page.get_by_role("tooltip")).to_have_text("loss10")

    page.mouse.click(*screen.point("MainThread", middle, whole, below=53))
    assert [float(end) for end in screen.state["time"].split(":")] == [inner["start_s"], inner["end_s"]]
    page.get_by_role("button", name="Zoom to selection").click()
    for _ in range(25):
        page.get_by_role("application").press("+")
    expect(page.get_by_text("1.0 µs shown")).to_be_visible()
    screen.settle()
    page.mouse.move(*screen.point("MainThread", 0.5, (0, 1), below=53))
    expect(page.get_by_role("tooltip")).to_contain_text("inner")


def test_from_a_slow_range_to_its_cause(screen, url, result):
    page = screen.open(url, tab="ranges")
    check_same(screen.rows("Ranges"), result.rows("ranges"), "name", "count", "median_s", "p99_s", "cpu_s")
    screen.line("Ranges", "step").click()
    screen.settle()
    counts = (
        page.get_by_label("Durations")
        .locator(".bar")
        .evaluate_all("(bars) => bars.map((bar) => Number(bar.dataset.value))")
    )
    assert sum(counts) == 30 and counts[-1] == 1
    assert "culprit" in [row["name"] for row in screen.rows("Causes")[:2]]

    screen.line("Slowest instances", "20").dblclick()
    expect(page.get_by_role("search")).to_contain_text(re.compile(r"tid=\d+.*payload=20"))
    totals = {row["name"]: row["total"] for row in screen.rows("top-down")}
    assert totals["culprit"] == pytest.approx(0.4, abs=0.04) and totals.get("usual", 0) < 0.03


@pytest.mark.parametrize(
    ("menu", "choice", "option"),
    [
        ("Thread", "waiter", "thread=waiter"),
        ("Range", "inner", "range=inner"),
        ("Package", "[stdlib]", "package=[stdlib]"),
        ("Module", "libburn.so", "module=libburn.so"),
    ],
)
def test_the_filter_bar(screen, url, result, menu, choice, option):
    page = screen.open(url, tab="bottom-up")
    screen.choose(menu, choice)
    page.reload()
    check_same(screen.rows("bottom-up"), roots(result, "--filter", option), "function", "total")


def test_empty_and_failed_panes_say_so(screen, url):
    page = screen.open(url, tab="top-down", filter="thread=nobody")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    assert screen.errors == []
    screen.open(url, tab="flame", metric="joy")
    expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("joy")
    screen.open(url, result="/etc/passwd")
    expect(page.get_by_text("This result cannot be opened")).to_be_visible()
    screen.errors[:] = [error for error in screen.errors if "status of 400" not in error]


def visit_every_tab(screen):
    titles = screen.page.get_by_role("navigation").get_by_role("link").all_inner_texts()
    for title in titles:
        screen.tab(title)
        assert screen.page.locator("img, b, [role=alert]:visible").count() == 0, title
    return titles


def test_names_stay_text(screen, record, package, tmp_path):
    program = f"""
        import threading, time, work
        from plait import nvtx
        name = {MARKUP!r}
        source = "def f():\\n    work.spin(0.3); time.sleep(0.1); return bytes(9 << 20) + b'x'  # " + name
        open(file := "a" + name.replace("/", "") + ".py", "w").write(source)
        exec(compile(source, file, "exec"))
        f.__code__ = f.__code__.replace(co_name=name, co_qualname=name)
        nvtx.get_domain().get_counter(name, float).sample(1.0)
        threading.Thread(target=nvtx.annotate(name, domain=name, payload=name.encode())(f), name=name).start()
    """
    result = record(program, MARKUP, options=["-a", "all"])
    plait("export", result.path, "--format", "html", "-o", "page.html")
    with serving("--read-only", result.path) as server:
        for url in server.url, (tmp_path / "page.html").as_uri():
            page = screen.open(url)
            assert len(visit_every_tab(screen)) >= 11
            screen.tab("Top-down")
            screen.line("top-down", MARKUP).dblclick()
            expect(page.locator(".source")).to_contain_text(MARKUP)
            expect(page.locator(".track .name").nth(1)).to_have_text(MARKUP)


def test_an_exported_page_works_alone(screen, result, tmp_path):
    plait("export", result.path, "--format", "html", "-o", "page.html", "--filter", "thread=MainThread")
    page = screen.open((tmp_path / "page.html").as_uri())
    visit_every_tab(screen)
    screen.tab("Bottom-up")
    check_same(screen.rows("bottom-up"), roots(result, "--filter=thread=MainThread"), "function", "total")
    expect(page.get_by_role("search")).to_contain_text("thread=MainThread")
    screen.line("bottom-up", "spin").dblclick()
    expect(page.locator(".source [aria-selected]")).to_contain_text("spin")
    expect(page.locator('[data-track="MainThread"]')).to_be_visible()
    assert not any(url.startswith("http") for url in screen.requests)


def test_an_exported_page_is_bounded_and_says_what_it_folded(screen, record, tmp_path):
    program = """
        kept = []
        for number in range(15000):
            exec(f"def f{number}(): kept.append(bytearray(600))\\nf{number}()")
    """
    result = record(program, options=["-a", "memory", "--memory-interval", "exact"])
    plait("export", result.path, "--format", "html", "--metric", "live", "-o", "page.html")
    page = screen.open((tmp_path / "page.html").as_uri(), tab="flame")

    assert Path("page.html").stat().st_size < 4 << 20
    expect(page.get_by_text(re.compile(r"\d narrow nodes left out"))).to_be_visible()


def test_the_timeline_says_what_it_left_out(screen, record, package, tmp_path):
    program = """
        import time
        from plait import nvtx
        for number in range(120):
            nvtx.get_domain().get_counter(f"counter {number}", float).sample(1.0)
        for _ in range(30):
            nvtx.push_range("nested")
        time.sleep(0.1)
        for _ in range(30):
            nvtx.pop_range()
    """
    result = record(program)
    plait("export", result.path, "--format", "html", "-o", "page.html")
    page = screen.open((tmp_path / "page.html").as_uri(), tab="timeline")
    expect(page.get_by_text("Left out: 18 lanes of ranges, some counters.")).to_be_visible()
    with serving("--read-only", result.path) as server:
        screen.open(server.url, tab="timeline")
        expect(page.locator('[data-track^="counter"]')).to_have_count(120)
        page.get_by_role("button", name="Show more").click()
        expect(page.get_by_text("Left out")).to_have_count(0)
        screen.settle()


def test_comparing_two_results(screen, record, package):
    base, new = (record([sys.executable, PROGRAMS / "two_phases.py", scale]).path for scale in "12")
    reported = json.loads(plait("diff", base, new, "--format=json").stdout)["rows"]
    with serving("--read-only", new, base) as server:
        page = screen.open(server.url)
        screen.tab("Compare")
        for by, key in ("function", "function"), ("range", "name"):
            changes = [row for row in reported if row["by"] == by and row["significant"]]
            if changes:  # a busy machine can stretch the base's ranges as much
                check_same(
                    screen.rows(f"Changed {by}s"), changes, key, "base", "new", "change", "uncertainty"
                )

        def box(name):
            return page.get_by_role("treeitem").filter(has=page.get_by_text(name, exact=True)).first

        expect(box("heavy")).to_have_class(re.compile("grew"))
        expect(box("light")).to_have_class(re.compile("same"))
        box("heavy").click()
        expect(page.locator(".status")).to_contain_text(re.compile(r"heavy.* ms → .* ms, \+.* ms ±"))
        page.get_by_role("button", name="Swap").click()
        expect(box("heavy")).to_have_class(re.compile("shrank"))
        screen.open(server.url, result=new, tab="compare", metric="peak")
        expect(page.get_by_text("These cannot be compared")).to_be_visible()
        screen.errors[:] = [error for error in screen.errors if "status of 422" not in error]


def test_vectors(screen, url, result):
    screen.open(url, tab="vectors")
    check_same(screen.rows("Vectors"), result.rows("vectors"), "function", "self", "vector", "scalar_loop")


def test_a_view_without_a_pane_is_drawn_from_its_columns(screen, url, result):
    screen.open(url, tab="hotspots")
    check_same(screen.rows("hotspots"), result.rows("hotspots"), "function", "self", "total", "samples")
