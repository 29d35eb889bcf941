"""The memory analysis, on programs whose allocations are known."""

import json
import signal
import statistics
import subprocess
import sys

import pytest
from support import interpreters
from support.memory import EXACT, MIB, SAMPLED, has_about, in_both_modes, sums_by_function
from support.plait import PROGRAMS, names, plait

CHAIN = sum(range(1000, 2_000_001, 1000))


@in_both_modes
def test_a_leak_churn_a_realloc_chain_and_a_free_on_another_thread(record, build, mode):
    result = record(
        [build.program("allocations.c"), "leak", "500000", "realloc_chain", "hand_over"], options=mode
    )
    sums = sums_by_function(result)

    for function, allocated, live in [
        ("leak", 50_000_000, 50_000_000),
        ("churn", 100_000_000, 0),
        ("realloc_chain", CHAIN, 2_000_000),
        ("hand_over", 40_000_000, 0),
    ]:
        assert has_about(sums[function], "allocated", allocated), sums[function]
        assert sums[function]["live_bytes"] == pytest.approx(
            live, abs=max(1000, 2 * sums[function]["live_error_bytes"])
        )
        assert (
            sums[function]["allocated_bytes"] - sums[function]["freed_bytes"] == sums[function]["live_bytes"]
        )
    assert has_about(sums["hand_over"], "peak", 40_000_000) and has_about(result.totals, "peak", 92_000_000)
    assert "free_them" not in sums
    assert result.totals["memory_exact"] == (mode is EXACT)
    assert (sums["leak"]["allocated_error_bytes"] == 0) == (mode is EXACT)
    if mode is EXACT:
        assert [sums[name]["allocations"] for name in ("leak", "churn", "realloc_chain")] == [
            50_000,
            500_000,
            2000,
        ]


def test_sampling_is_unbiased_for_sizes_in_step_with_the_interval_and_states_its_error(record, build):
    runs = [
        sums_by_function(
            record(
                [build.program("allocations.c"), "in_step"], options=[*SAMPLED, "--memory-interval", "16KiB"]
            )
        )
        for _ in range(12)
    ]

    for function, size in [("short_step", 1024), ("long_step", 15 * 1024)]:
        estimates = [sums[function]["allocated_bytes"] for sums in runs]
        assert statistics.mean(estimates) == pytest.approx(200_000 * size, rel=0.02)
        assert statistics.mean(sums[function]["allocations"] for sums in runs) == pytest.approx(
            200_000, rel=0.02
        )
        assert 0.2 < statistics.stdev(estimates) / (runs[0][function]["allocated_error_bytes"] / 3) < 2.5


def check_sizes(result):
    sums, expected = sums_by_function(result), result.answer
    for function in ("floats", "medium_bytes"):
        assert has_about(sums[function], "live", expected[function]), (sums[function], expected)
    assert has_about(sums["large_bytes"], "peak", expected["large_bytes"])
    assert has_about(sums["churn"], "allocated", expected["churn"]), (sums["churn"], expected)
    assert sums["large_bytes"]["live_bytes"] < 1000 and sums["churn"]["live_bytes"] < MIB


@in_both_modes
def test_each_python_object_counts_once(record, python, mode):
    check_sizes(record([python, PROGRAMS / "sizes.py", "500000"], options=mode))


@in_both_modes
def test_three_million_floats(record, mode):
    check_sizes(record([interpreters.find("system"), PROGRAMS / "sizes.py", "3000000"], options=mode))


@pytest.mark.parametrize("version", ["3.8", "3.12", "3.14t"])
@pytest.mark.parametrize("setting", ["PYTHONDEVMODE=1", "PYTHONMALLOC=malloc"])
def test_beside_the_interpreters_other_allocators(record, version, setting):
    if version == "3.14t" and setting == "PYTHONMALLOC=malloc":  # which it does not have
        setting = "PYTHONMALLOC=mimalloc_debug"
    check_sizes(
        record(["env", setting, interpreters.find(version), PROGRAMS / "sizes.py", "200000"], options=EXACT)
    )


def test_tracemalloc_can_start_and_stop_and_sees_the_same(record, script, python):
    program = script("""
        import gc, tracemalloc
        def traced(): return [bytes(100) for _ in range(10_000)]
        def afterwards(): return [bytes(100) for _ in range(10_000)]
        # A collection empties the free lists, and without a GIL it is the resident size that starts one.
        # The first one's result may be a large number, which then goes into a free list itself.
        gc.disable()
        gc.collect()
        gc.collect()
        tracemalloc.stop()
        tracemalloc.start()
        kept = traced()
        print(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        more = afterwards()
    """)
    command = [python, "-X", "tracemalloc", program]
    result = record(command, options=EXACT)

    assert result.answer == json.loads(subprocess.check_output(command))
    for function in ("traced", "afterwards"):
        assert has_about(result.selected(f"function={function}"), "live", result.answer)


def test_an_interpreter_that_is_loaded_late(record, build, script, monkeypatch):
    prefix, library = interpreters.shared_library("3.11")
    monkeypatch.setenv("PYTHONHOME", str(prefix))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(prefix / "lib"))
    program = script("""
        import work
        def small(): return [bytes(100) for _ in range(50_000)]
        work.spin(1)
        bytes(1_000_000)
        small()
    """)
    result = record([build.program("embedder.c"), library, program], options=EXACT)

    assert result.selected("function=small")["allocations"] == pytest.approx(
        100_000, rel=0.01
    )  # with the integers


@in_both_modes
def test_a_numpy_block_has_its_line_and_both_kinds_of_frames(record, mode):
    result = record("import numpy as np\ndef make():\n    return np.ones(12_500_000)\nmake()", options=mode)
    top = result.rows("memory", "--group-by", "line")[0]
    stack = result.stacks(options=["--metric", "peak"])[0]

    assert (top["function"], top["line"]) == ("make", 3)
    assert top["peak_bytes"] == pytest.approx(100_000_000, abs=MIB) and top["live_bytes"] < MIB
    assert names(stack)[:3] == ["<module>", "make", "ones"]
    assert any(frame["module"].endswith("._multiarray_umath") for frame in stack[3:])


def test_the_peak_of_a_pandas_merge_and_its_line_agree_with_memray(record, script, tmp_path):
    from memray import FileReader

    program = script("""
        import numpy as np, pandas as pd
        keys = np.arange(3_000_000) % 1_000_000
        left = pd.DataFrame({"key": keys, "a": keys * 0.5, "b": keys * 2.0})
        right = pd.DataFrame({"key": keys, "c": keys * 1.5})
        left.merge(right, on="key")
    """)
    subprocess.run(
        [sys.executable, "-m", "memray", "run", "-q", "-o", tmp_path / "theirs", program], check=True
    )
    reader = FileReader(tmp_path / "theirs")
    theirs = sum(
        block.size
        for block in reader.get_high_watermark_allocation_records()
        if ("<module>", str(program), 6) in block.stack_trace()
    )
    result = record([sys.executable, program], options=SAMPLED)
    top = result.rows("memory", "--group-by", "line")[0]

    assert (top["file"], top["line"]) == (str(program), 6)
    assert top["peak_bytes"] == pytest.approx(theirs, rel=0.05)
    assert result.totals["peak_bytes"] == pytest.approx(reader.metadata.peak_memory, rel=0.05)


def test_stacks_that_look_alike_are_told_apart(record, build):
    result = record([build.program("allocations.c"), "like_stacks", "fiber"], options=EXACT)

    assert result.selected("function=left_caller")["allocations"] == 100_000
    assert result.selected("function=right_caller")["allocations"] == 200_000
    assert result.selected("function=on_fiber")["live_bytes"] == 1_000_000


def test_code_that_is_compiled_at_the_same_address_keeps_its_own_blocks(record, python):
    program = """
        for turn in range(1000):
            scope = {}
            source = f"def make_{turn % 2}(size): return bytes(size)"
            exec(compile(source, f"<source {turn % 3}>", "exec"), scope)
            scope[f"make_{turn % 2}"](100_000 * (1 + turn % 2) + 300_000 * (turn % 3))
            scope.clear()
    """
    rows = record(program, python=python, options=EXACT).rows("memory", "--filter", "function=make_?")

    assert len(rows) == 6
    for row in rows:
        size = 100_000 * (1 + int(row["function"][-1])) + 300_000 * int(row["file"][-2])
        assert row["allocated_bytes"] == pytest.approx(size * 1000 / 6, rel=0.01)


def test_greenlets_keep_their_stacks(record):
    program = """
        from greenlet import greenlet
        def three():
            for _ in range(5000):
                bytes(300_000), other.switch()
        def one():
            while True:
                bytes(100_000), first.switch()
        first, other = greenlet(three), greenlet(one)
        first.switch()
    """
    result = record(program, options=EXACT)
    sums = sums_by_function(result)

    assert sums["three"]["allocated_bytes"] == pytest.approx(1_500_000_000, rel=0.05)
    assert sums["one"]["allocated_bytes"] == pytest.approx(500_000_000, rel=0.05)  # with its saved stack


PHASES = """
    import threading, time
    from plait import nvtx
    def first(): return bytes(10_000_000)
    def second(): return bytes(20_000_000)
    def spike(): bytes(50_000_000)
    def in_thread(): kept.append(bytes(3_000_000))
    def phase(name):
        time.sleep(0.05)
        nvtx.mark(name)
        time.sleep(0.05)
    kept = [first()]
    phase("a")
    with nvtx.annotate("grow"):
        kept.append(second())
        for number in range(1, 6):
            with nvtx.annotate("step", payload=number):
                bytes(number * 1_000_000)
    phase("b")
    spike()
    del kept[0]
    phase("c")
    thread = threading.Thread(target=in_thread, name="helper")
    thread.start()
    thread.join()
"""


def megabytes(row, *fields):
    return [round(row[f"{field}_bytes"] / 1e6) for field in fields]


def test_by_time_range_and_thread(record, package):
    result = record(PHASES, options=EXACT)
    marks = dict(result.events("name", "start_s"))
    grown = sums_by_function(result, "--time", f"{marks['a']}:{marks['b']}")
    later = sums_by_function(result, "--time", f"{marks['b']}:")
    all_fields = ("allocated", "freed", "peak", "live")

    assert megabytes(grown["second"], *all_fields) == [20, 0, 20, 20]
    assert megabytes(grown["first"], *all_fields) == [0, 0, 10, 0]
    assert megabytes(later["first"], *all_fields) == [0, 10, 10, 0]
    assert megabytes(later["spike"], *all_fields) == [50, 50, 50, 0]
    assert "spike" not in grown and marks["b"] < result.totals["peak_s"] < marks["c"]
    assert megabytes(result.ranges()["grow"], *all_fields) == [35, 15, 20, 20]
    assert megabytes(result.ranges()["step"], *all_fields) == [15, 15, 0, 0]
    assert megabytes(result.selected("range=step", "payload=4"), "allocated") == [4]
    threads = {row["thread"]: row for row in result.rows("memory", "--group-by", "thread")}
    assert megabytes(threads["helper"], "live", "peak") == [3, 0]


@pytest.mark.parametrize("metric", ["allocated", "peak", "live"])
def test_every_view_adds_up_to_the_metrics_total(record, package, metric):
    result = record(PHASES, options=EXACT)
    total, option = result.totals[f"{metric}_bytes"], f"--metric={metric}"
    collapsed = plait("export", result.path, "--format", "collapsed", option).stdout

    for view, field in [
        ("hotspots", "self"),
        ("top-down", "self"),
        ("stacks", "value"),
        ("timeline", "value"),
        ("memory", f"{metric}_bytes"),
    ]:
        report = result.report(view, option)
        assert (report["unit"], sum(row[field] for row in report["rows"])) == ("bytes", total)
        assert "iB" in result.text(view, option)
    assert sum(int(line.rpartition(" ")[2]) for line in collapsed.splitlines()) == total
    assert max(row["self"] for row in result.rows("source", option, "--function", "second")) == pytest.approx(
        20e6, rel=0.01
    )
    assert "19.1 MiB in all" in result.text("callers", option, "--function", "second")
    assert (
        max(row["value"] for row in result.rows("timeline", "--metric", "heap"))
        == result.totals["peak_bytes"]
    )


@in_both_modes
def test_a_pause_leaves_out_allocations_but_not_the_frees_of_earlier_blocks(record, package, mode):
    program = """
        import plait
        def make(size): return bytes(size)
        before, kept = make(1_000_000), make(2_000_000)
        plait.pause()
        during = make(4_000_000)
        del before
        plait.resume()
        del during
        after = make(8_000_000)
    """
    sums = record(program, options=mode).selected("function=make")

    assert megabytes(sums, "allocated", "freed", "live") == [11, 1, 10]


@in_both_modes
def test_a_killed_program_shows_what_was_live(record, mode):
    program = """
        import os
        def last_block(): return bytes(64_000_000)
        kept = last_block()
        os.kill(os.getpid(), 9)
    """
    result = record(program, options=mode, status=-signal.SIGKILL)

    assert megabytes(sums_by_function(result)["last_block"], "live", "peak") == [64, 64]
    assert "Killed with" in result.text("summary")


def test_untouched_reserved_and_file_backed_memory_are_kept_apart(record):
    program = """
        import mmap, time
        with open("data", "w+b") as file:
            file.write(bytes(60 << 20))
            mapped = mmap.mmap(file.fileno(), 0)
        def ask(): return mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)
        sparse, reserved = ask(), mmap.mmap(-1, 2 << 30, mmap.MAP_PRIVATE, prot=0)
        sparse.write(bytes(10 << 20))
        sum(mapped[::4096])
        time.sleep(1.5)
    """
    result = record(program, options=SAMPLED)
    end = f"--time={result.totals['elapsed_s'] - 0.3}:{result.totals['elapsed_s'] - 0.2}"
    size = {
        metric: result.rows("timeline", end, "--metric", metric)[0]["value"] / MIB
        for metric in ("heap", "rss", "pss", "files", "untouched", "reserved")
    }

    assert size["heap"] == pytest.approx(1024, abs=10) and size["untouched"] == pytest.approx(1014, abs=4)
    assert "allocated but untouched" in " ".join(result.text("summary").split())
    assert size["reserved"] == 2048 and 60 <= size["files"] < 80
    assert 70 <= size["pss"] <= size["rss"] + 2 < 110


def test_wrong_calls(record):
    result = record("pass")

    assert "allocated_bytes" not in result.totals
    for words in (["memory"], ["hotspots", "--metric=peak"], ["timeline", "--metric=pss"]):
        assert "without `-a memory`" in plait("report", result.path, *words, status=1).stderr
    assert "timeline view only" in plait("report", "hotspots", "--metric=heap", status=2).stderr
    assert "needs -a memory" in plait("record", "--memory-interval=1M", "true", status=125).stderr
    for size in ("0", "2GiB", "1x", "K", "-1K", "1iB", ""):
        assert (
            "size"
            in (message := plait("record", "-aall", f"--memory-interval={size}", "true", status=125).stderr)
            or "from 1B" in message
        )


@pytest.mark.parametrize(
    ("text", "size"),
    [("4096", 4096), ("1k", 1024), ("1.5KiB", 1536), ("2kb", 2000), ("1MB", 10**6), ("1g", 1 << 30)],
)
def test_sizes_as_people_write_them(record, text, size):
    assert (
        record(["true"], options=["--memory-interval", text, "-a", "all"]).totals["memory_interval_bytes"]
        == size
    )
