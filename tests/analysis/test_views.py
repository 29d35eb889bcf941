"""The views, their options and the frames modes, on one recording whose call graph is known."""

import datetime
import random
import shlex
import shutil
import sys
import textwrap

import pytest
from support.plait import PROGRAMS, Recording, names, plait

PROGRAM = """
    import fractions, sys, threading, time, work
    library = work.load(sys.argv[1])

    def native_part():
        library.burn(work.seconds(0.3))  # calls C

    def library_part():
        end = time.thread_time() + 0.2
        while time.thread_time() < end:
            sum(fractions.Fraction(1, n) for n in range(1, 99))

    def recursive(levels):
        if levels:
            return recursive(levels - 1)
        work.spin(0.4)
        return "never sampled"

    def main():
        recursive(30)
        native_part()
        library_part()

    main()
    time.sleep(0.5)
    threading.Thread(target=work.spin, args=(0.2,), name="late").start()
"""
FRAME = ["function", "module", "file", "line", "kind"]
MODES = ["mixed", "python", "user", "user-plus-one", "native", "all"]
VIEWS = {
    "summary": ([], ["title", "detail", "next_command", "code"]),
    "hotspots": ([], [*FRAME, "self", "total", "samples"]),
    "top-down": ([], [*FRAME, "depth", "self", "total"]),
    "bottom-up": ([], [*FRAME, "depth", "self", "total"]),
    "callers": (["--function", "recursive"], [*FRAME, "relation", "total"]),
    "stacks": ([], ["frames", "value"]),
    "source": (["--file", "app.py"], ["file", "line", "text", "self", "total", "native"]),
    "timeline": ([], ["start_s", "end_s", "value"]),
}


@pytest.fixture(scope="module")
def result(tmp_path_factory, build):
    folder = tmp_path_factory.mktemp("views")
    shutil.copy(PROGRAMS / "work.py", folder)
    (folder / "app.py").write_text(textwrap.dedent(PROGRAM))
    plait("record", "-q", "-o", "it's.plait", sys.executable, "app.py", build.library("burn.c"), cwd=folder)
    return Recording(folder / "it's.plait")


def about(seconds):
    return pytest.approx(seconds, abs=0.06)


def exactly(seconds):
    return pytest.approx(seconds, abs=1e-7)


@pytest.mark.parametrize("view", VIEWS)
def test_json_and_csv_have_the_documented_fields(result, view):
    options, fields = VIEWS[view]
    report = result.report(view, *options)
    lines = result.text(view, *options, "--format", "csv").splitlines()

    assert list(report) == ["schema", "view", "metric", "unit", "totals", "rows", "warnings"]
    assert (report["schema"], report["view"], report["metric"], report["unit"]) == (1, view, "cpu", "seconds")
    assert report["rows"] and all(list(row) == fields for row in report["rows"])
    assert lines[0].split(",") == fields and len(lines) == len(report["rows"]) + 1


def test_totals(result):
    totals = result.totals

    assert totals["start_unix_s"] == pytest.approx(result.path.stat().st_mtime - totals["elapsed_s"], abs=60)
    assert totals["elapsed_s"] > 1.6 and 1.1 < totals["cpu_s"] < 1.5
    assert (totals["processes"], totals["threads"], totals["exit_code"], totals["signal"]) == (1, 2, 0, None)
    assert (totals["complete"], totals["stalled_s"]) == (True, 0) and totals["wait_s"] > 0


def test_hotspots_count_a_recursive_function_once(result):
    rows = result.rows("hotspots")
    by_name = {row["function"]: row for row in rows if row["module"] == "app"}

    assert [row["self"] for row in rows] == sorted((row["self"] for row in rows), reverse=True)
    assert by_name["recursive"]["total"] == about(0.4) and by_name["recursive"]["line"] == 13
    assert by_name["main"]["total"] == about(0.9)


def test_trees_are_in_print_order_and_add_up(result):
    for view in ("top-down", "bottom-up"):
        path = []
        for row in [*result.rows(view), {"depth": 0, "self": 0, "total": 0}]:
            assert row["depth"] <= len(path)
            while len(path) > row["depth"]:
                node, children = path.pop()
                assert children == sorted(children, reverse=True)
                assert view == "bottom-up" or node["total"] == exactly(node["self"] + sum(children))
                assert sum(children) <= node["total"] + 1e-7
            if path:
                path[-1][1].append(row["total"])
            path.append((row, []))
    assert names(result.rows("bottom-up", "--frames", "python")[:2]) == ["spin", "recursive"]


def test_callers_and_callees(result):
    rows = result.rows("callers", "--function", "recursive")
    totals = {(row["relation"], row["function"]): row["total"] for row in rows}

    assert totals[("caller", "main")] == totals[("caller", "recursive")] == about(0.4)
    assert totals[("callee", "spin")] == about(0.4)
    assert names(result.rows("callers", "--function", "__new__"))


def test_source_splits_a_line_into_python_and_native(result):
    calling = result.rows("source", "--function", "native_part")
    spinning = result.rows("source", "--function", "spin", "--file", "work.py")

    assert [row["line"] for row in calling] == [5, 6]
    assert calling[1]["text"].endswith("# calls C") and calling[1]["native"] == about(0.3)
    assert sum(row["self"] - row["native"] for row in spinning) == about(0.6)
    assert result.rows("source", "--function", "recursive")[-1]["text"] == '    return "never sampled"'


def test_timeline_bins_cover_the_run_and_show_the_pause(result):
    rows = result.rows("timeline", "--bin", "100ms")
    late = [row for row in result.rows("timeline", "--group-by", "thread") if row["thread"] == "late"]

    assert rows[0]["start_s"] == 0 and rows[-1]["end_s"] == result.totals["elapsed_s"]
    assert all(a["end_s"] == b["start_s"] for a, b in zip(rows, rows[1:]))
    assert sum(row["value"] < 0.002 for row in rows) >= 3
    assert sum(row["value"] for row in late if row["end_s"] > 1.4) == about(0.2)


def test_frames_modes(result):
    def hottest(mode, function):
        return result.stacks(f"function={function}", frames=mode)[0]

    assert names(hottest("python", "hidden")) == ["<module>", "main", "native_part"]
    assert names(hottest("user", "hidden"))[:5] == ["<module>", "main", "native_part", "burn", "hidden"]
    assert {frame["module"] for frame in hottest("user", "*_add")} == {"app"}
    assert [frame["module"] for frame in hottest("user-plus-one", "*_add")][-2:] == ["app", "fractions"]
    assert {frame["kind"] for frame in hottest("native", "hidden")} == {"native"}
    everything = hottest("all", "hidden")
    assert "_PyEval_EvalFrameDefault" in names(everything)[: names(everything).index("<module>")]
    assert [frame for frame in everything if frame["kind"] == "native"] == hottest("native", "hidden")
    assert "_PyEval_EvalFrameDefault" not in names(result.rows("hotspots"))


def test_filters_are_or_within_a_key_and_and_across_keys(result):
    assert result.cpu("function=native_part", "function=library_part") == about(0.5)
    assert result.cpu("function=spin", "thread=late") == about(0.2)
    assert result.cpu("module=work", "thread!=l?t*") == about(0.4)
    assert result.cpu("function=main", "function!=recursive", "function!=burn") == about(0.2)
    assert result.cpu("file=app.py", "line=6") == about(0.3)
    assert result.cpu("function=[m]ain") == result.cpu("thread=nobody") == 0
    assert result.selected("thread=late")["threads"] == 1


def test_group_by(result):
    by_thread = result.rows("hotspots", "--group-by", "thread,function")
    by_module = {row["module"]: row for row in result.rows("hotspots", "--group-by", "module")}

    assert {
        row["thread"]: row["total"]
        for row in by_thread
        if row["function"] == "spin" and row["kind"] == "python"
    } == {
        "MainThread": about(0.4),
        "late": about(0.2),
    }
    assert by_module["libburn.so"]["total"] == about(0.3)
    assert {
        row["line"]
        for row in result.rows("hotspots", "--group-by", "line")
        if (row["module"], row["function"]) == ("app", "main")
    } == {20, 21, 22}


def test_clock_times_select_what_seconds_do(result):
    start = datetime.datetime.fromtimestamp(
        result.totals["start_unix_s"], datetime.timezone(datetime.timedelta(hours=2))
    )
    begin, end = (start + datetime.timedelta(seconds=offset) for offset in (0.2, 0.7))
    by_seconds = result.report("hotspots", "--time", "0.2:0.7")["totals"]

    assert by_seconds["elapsed_s"] == 0.5 and 0 < by_seconds["cpu_s"] < 0.52
    for text in (lambda time: time.isoformat(), lambda time: time.astimezone().time().isoformat()):
        totals = result.report("hotspots", "--from", text(begin), "--to", text(end))["totals"]
        assert totals["cpu_s"] == pytest.approx(by_seconds["cpu_s"], abs=0.02)


def test_sort_and_limit(result):
    everything = result.rows("hotspots", "--sort", "total")

    assert result.rows("hotspots", "--sort", "total", "--limit", "3") == everything[:3]
    assert names(result.rows("hotspots", "--sort", "function")) == sorted(names(everything))
    assert f"… {len(everything) - 3} more rows" in result.text("hotspots", "--limit", "3")
    assert names(result.rows("top-down", "--limit", "2")) == ["<module>", "main"]


@pytest.mark.parametrize("seed", range(8))
def test_any_query_gives_views_that_add_up_and_parts_that_make_the_whole(result, seed):
    choose = random.Random(seed)
    keys = choose.sample(
        ["function", "module", "file", "line", "package", "kind", "thread", "tid", "process", "pid", "rank"],
        2,
    )
    options = [
        "--frames",
        choose.choice(MODES),
        "--group-by",
        ",".join(keys),
        *choose.choice([[], ["--no-inline"]]),
    ]
    key, pattern = choose.choice(
        [("function", "*in*"), ("module", "lib*"), ("thread", "late"), ("kind", "native")]
    )
    split = choose.uniform(0, 2)

    def cpu(*more):
        return result.report("summary", *options, *more)["totals"]["cpu_s"]

    whole = cpu()
    assert cpu(f"--filter={key}={pattern}") + cpu(f"--filter={key}!={pattern}") == exactly(whole)
    assert cpu("--time", f":{split:.4f}") + cpu("--time", f"{split:.4f}:") == exactly(whole)
    for view, column in [
        ("hotspots", "self"),
        ("top-down", "self"),
        ("bottom-up", "self"),
        ("stacks", "value"),
        ("timeline", "value"),
    ]:
        assert sum(row[column] for row in result.rows(view, *options)) == exactly(whole)
    for view, (needed, _) in VIEWS.items():
        assert result.text(view, *needed, *options).startswith(sys.executable)


def test_the_summary_names_the_hot_lines_and_its_commands_run(result):
    rows = result.rows("summary")

    hottest = next(row for row in rows if row["code"] == "lines")
    assert "work.py" in hottest["title"] and "spin" in hottest["title"]
    assert "No sample was lost" in [row["title"] for row in rows]
    for command in {row["next_command"] for row in rows} - {""}:
        assert plait(*shlex.split(command)[1:]).stdout


def test_text_folds_recursion_and_library_frames_unless_all_rows_are_asked_for(result):
    assert result.text("top-down").count("recursive  ") <= 2
    assert result.text("top-down", "--limit", "0").count("recursive  ") == 31
    assert "more of the same" in result.text("stacks")
    assert "library frames" in result.text("stacks", "--filter", "function=hidden")


def test_source_of_a_module_counts_its_own_lines_only(result):
    rows = result.rows("source", "--function", "<module>", "--file", "app.py")

    assert [row["text"] for row in rows if row["total"] > 0.15] == ["main()"]


def test_the_summary_blames_the_users_line_not_generated_code_and_names_its_file(record):
    rows = record("""
        import dataclasses, json, random
        Pair = dataclasses.make_dataclass("Pair", ["a", "b"], order=True)
        pairs = [Pair(random.random(), 0) for _ in range(20000)]
        for _ in range(8): sorted(pairs)
    """).rows("summary")

    assert "program.py:5" in rows[1]["title"] and rows[1]["next_command"].endswith("--file program.py")
