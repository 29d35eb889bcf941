"""`plait diff`: real changes are named, and noise is not."""

import csv
import io
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from support.plait import PACKAGE, PROGRAMS, Recording, plait

BY_OTHER_TESTS = "uneven_samples"  # the warning that tells how they load the machine


def diff(*arguments, status=0):
    return json.loads(plait("diff", *arguments, "--format=json", status=status).stdout)


def changed(report, by):
    return [row for row in report["rows"] if row["by"] == by and row["significant"]]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The second does twice the work, in another folder and with its lines moved.

    It also takes longer, even if the machine was busier during the first.
    """
    least_duration = []
    folders = [tmp_path_factory.mktemp("checkout") for _ in range(2)]
    for scale, folder in enumerate(folders, 1):
        for name in ("two_phases.py", "work.py"):
            (folder / name).write_text("\n" * 7 * scale + (PROGRAMS / name).read_text())
        command = [
            "-a",
            "all",
            "-o",
            folder / "run.plait",
            sys.executable,
            folder / "two_phases.py",
            str(scale),
            *least_duration,
        ]
        plait("record", "-q", *command, env={**os.environ, "PYTHONPATH": str(PACKAGE)})
        least_duration = [str(1.9 * Recording(folder / "run.plait").ranges()["first"]["total_s"])]
    return [folder / "run.plait" for folder in folders]


def test_each_aspect_names_its_change(runs):
    report = diff(*runs)
    function, memory = changed(report, "function")[0], changed(report, "memory")
    waits = [row for row in changed(report, "wait") if row["function"] != "last_until"]

    assert (function["function"], function["file"]) == ("heavy", str(runs[1].with_name("two_phases.py")))
    assert function["change"] == pytest.approx(0.4, abs=0.05) and 0 < function["uncertainty"] < 0.15
    assert function["change"] == pytest.approx(function["new"] - function["base"], abs=1e-8)
    assert "light" not in [row["function"] for row in changed(report, "function")]
    assert changed(report, "range")[0]["name"] == "first"
    assert (waits[0]["function"], waits[0]["object"]) == ("waiter", "Lock")
    assert {row["metric"]: row["change"] for row in memory if row["function"] == "keep"} == pytest.approx(
        {"allocated": 30e6, "peak": 30e6, "live": 30e6}, rel=0.02
    )
    assert report["totals"]["new"] == report["totals"]["new_run"]["cpu_s"]
    assert {warning["code"] for warning in report["warnings"]} <= {BY_OTHER_TESTS}


def test_a_result_is_the_same_as_itself(runs):
    report = diff(runs[0], runs[0], "--by=function,range,wait,memory,tree", "--fail-above=0%")
    assert len(report["rows"]) > 10 and not any(row["change"] or row["significant"] for row in report["rows"])
    assert "no change beyond the noise" in plait("diff", runs[0], runs[0]).stdout


def test_text_csv_and_the_tree(runs):
    text = plait("diff", *runs).stdout
    table = list(csv.DictReader(io.StringIO(plait("diff", *runs, "--format=csv").stdout)))
    tree = [(row["depth"], row["function"]) for row in changed(diff(*runs, "--by=tree"), "tree")]

    assert "heavy" in text and "light" not in text and "±" in text
    assert [float(row["change"]) for row in table] == [row["change"] for row in diff(*runs)["rows"]]
    assert tree[:4] == [(0, "<module>"), (1, "main"), (2, "heavy"), (3, "spin")]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--fail-above=5%", 3),
        ("--fail-above=150%", 0),
        ("--fail-above=50% --metric=peak", 3),
        ("--fail-above=5% --range=first", 3),
        ("--fail-above=20% --filter=range=second --filter=function=light", 0),
    ],
)
def test_the_gate(runs, options, status):
    assert diff(*runs, *options.split(), status=status)["totals"]["failed"] == bool(status)
    assert "Passed" in plait("diff", runs[1], runs[0], "--fail-above=5%").stdout


def test_native_functions_are_matched_across_builds(record, build):
    def run(seconds, *flags, name):
        library = build.library("loops.c", *flags, name=name)
        return record(f"from work import *; load('{library}').compute(seconds(0.2), seconds({seconds}))").path

    report = diff(
        run(0.2, name="libloops-1a2b3c.so"), run(0.5, "-falign-functions=4096", name="libloops-4d5e6f.so.2")
    )
    assert changed(report, "function")[0]["function"] == "one_by_one"
    assert changed(report, "function")[0]["base"] == pytest.approx(0.2, abs=0.04)
    assert "side_by_side" not in [row["function"] for row in changed(report, "function")]


def test_noise_passes_the_gate_and_a_fifth_more_work_does_not(record):
    """`make test-diff` does this twenty times over."""
    source = "import sys, work\ndef a(): work.spin(0.3)\ndef b(): work.spin(float(sys.argv[1]))\na(), b()"
    base, same, slower = (record(source, seconds).path for seconds in ("0.7", "0.7", "0.9"))

    assert diff(base, same, "--fail-above=5%")["totals"]["failed"] is False
    assert changed(diff(base, slower, "--fail-above=5%", status=3), "function")[0]["function"] == "b"


def test_a_join_that_waits_for_a_busy_cpu_is_uncertain(record):
    # In the second run the thread first gives way to a child that is busy for a moment on the same CPU.
    source = """
        import os, sys, threading, work
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        def meek():
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
            work.spin(0.003)
        def join():
            thread = threading.Thread(target=meek)
            thread.start(), thread.join()
        if sys.argv[1] == "beside" and not os.fork():
            work.spin(0.06)
            os._exit(0)
        join()
    """
    report = diff(*(record(source, way).path for way in ("alone", "beside")), "--by=wait")

    longest = max((row for row in report["rows"] if row["function"] == "join"), key=lambda row: row["new"])
    assert longest["uncertainty"] > 0.5 * min(longest["new"] / longest["new_count"], 0.15)


def test_other_programs_get_a_warning(runs, record):
    other = record("def other(): sum(i for i in range(3_000_000))\nother()\nraise SystemExit(1)", status=1)
    codes = [warning["code"] for warning in diff(runs[0], other.path)["warnings"]]
    assert [code for code in codes if code != BY_OTHER_TESTS] == ["different_programs", "different_endings"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("full.plait", 2, "needs two results"),
        ("full.plait plain.plait --by memory", 1, "-a memory"),
        ("plain.plait full.plait --metric wait", 1, "threading"),
        ("full.plait plain.plait --range first", 1, "plain.plait has no range 'first'"),
        ("full.plait full.plait --fail-above 0.05", 2, "such as 5%"),
        ("full.plait full.plait --fail-above 5% --filter function=absent", 1, "nothing to go by"),
        ("full.plait text.plait", 1, "text.plait"),
    ],
)
def test_what_cannot_be_compared(runs, line, status, message):
    shutil.copy(runs[0], "full.plait")
    Path("text.plait").write_text("no result")
    plait("record", "-q", "-a", "hotspots", "-o", "plain.plait", "true")
    assert message in plait("diff", *line.split(), status=status).stderr


def test_instances_that_differ_by_design_are_not_noise(record, package):
    source = """
        import sys, time
        from plait import nvtx
        for number in range(20):
            with nvtx.annotate("batch"): time.sleep((0.01 if number % 4 else 0.15) * float(sys.argv[1]))
    """
    base, slower = (record(source, factor).path for factor in "12")
    totals = diff(base, slower, "--range=batch", "--fail-above=5%", status=3)["totals"]
    assert totals["uncertainty"] < totals["change"]


@pytest.mark.parametrize(
    ("recorded", "compared", "message"),
    [
        ("--keep-last=100ms", "", "whole results"),
        ("--data-limit=1K", "", "whole results"),
        ("--start-paused", "", "nothing to go by"),
        ("", "--time=60:", "nothing to go by"),
        ("", "--metric=wall --filter=function=absent", "nothing to go by"),
    ],
)
def test_a_part_of_a_run_does_not_pass_the_gate(runs, record, recorded, compared, message):
    part = record("import work; work.spin(0.5)", options=recorded.split()).path
    assert message in plait("diff", runs[0], part, "--fail-above=5%", *compared.split(), status=1).stderr
