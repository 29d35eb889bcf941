"""The agent as an NVTX tool for programs that know nothing of plait."""

import os
import signal
import subprocess
import sys

import pytest
from support.native import NVTX_HEADERS
from support.plait import PLAIT, Recording, plait, wait_until


@pytest.fixture
def program(build):
    return build.program("ranges.cpp", NVTX_HEADERS, compiler="c++")


def test_a_cpp_program(record, program):
    result = record([program, "usual"])
    solve = [
        ("physics", "solve", "push", 0, None, None, None),
        ("physics", "integrate", "push", 1, "math", 0xFF010203, 2.5),
        ("physics", "wide é😀", "mark", 2, None, None, 2**64 - 1),
    ]
    plain = [
        ("NVTX", name, style, depth, None, None, None)
        for name, style, depth in (
            ("outer", "push", 0),
            ("inner", "push", 1),
            ("request", "start", 0),
            ("elsewhere", "mark", 0),
            ("forking", "push", 0),
        )
    ]

    assert (
        result.events("domain", "name", "style", "depth", "category", "color", "payload")
        == plain[:2] + solve + plain[2:] + solve
    )
    events = result.rows("events")
    request, elsewhere = events[5:7]
    assert elsewhere["thread"] == "finisher" and request["start_s"] < elsewhere["start_s"] < request["end_s"]
    assert events[-1]["pid"] != events[0]["pid"]
    assert result.warnings == []


@pytest.mark.parametrize(
    ("options", "domains"),
    [
        (["--domain=physics"], {"physics"}),
        (["--domain=NVTX"], {"NVTX"}),
        (["--exclude-domain=NVTX"], {"physics"}),
        (["--domain=physics", "--domain=NVTX"], {"physics", "NVTX"}),
    ],
)
def test_choosing_domains(record, program, options, domains):
    result = record([program, "usual"], options=options)
    assert set(result.events("domain")) == domains and result.warnings == []


def test_oddities_are_counted_and_a_crash_keeps_its_ranges(record, program):
    result = record([program, "odd"], status=None)

    assert result.totals["signal"] == signal.SIGSEGV
    assert result.events("name", "unfinished") == [
        ("", False),
        ("", False),
        ("x" * 4096, False),
        ("caf\\xe9 \033[2J", False),
        ("pushed", True),
        ("started", True),
    ]
    counts = {code: message.split(": ")[1].split(".")[0] for code, message in result.warnings}
    assert counts == {
        "pop_without_push": "2",
        "unknown_range_id": "1",
        "null_attributes": "1",
        "message_cut": "1",
        "message_not_utf8": "1",
        "unfinished_range": "2",
    }
    assert all(
        "\033" not in result.text(view, "--format", form)
        for view in ("events", "ranges")
        for form in ("text", "csv")
    )


def test_ten_million_ranges_from_four_threads_all_arrive(record, program):
    result = record([program, "many", "10000000", "0"])
    report = result.report("ranges")

    assert {row["name"]: row["count"] for row in report["rows"]} == {"outer": 5_000_000, "inner": 5_000_000}
    assert report["totals"]["lost"] == {"samples": 0, "ranges": 0, "records": 0, "allocations": 0}


def test_a_killed_recorder_neither_stops_the_program_nor_hides_open_ranges(script, tmp_path):
    program = script("""
        import nvtx, os, sys
        with nvtx.annotate("all"):
            nvtx.mark("begun")
            sys.stdin.readline()
            for _ in range(3_000_000): nvtx.mark("many")
        print("survived")
    """)
    result = Recording(tmp_path / "killed.plait")
    with subprocess.Popen(
        [PLAIT, "record", "-o", result.path, sys.executable, program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as recorder:
        wait_until(
            lambda: '"all"' in plait("report", "events", result.path, "--format=json", status=None).stdout
        )
        os.kill(recorder.pid, signal.SIGKILL)
        assert recorder.communicate("\n")[0] == "survived\n"

    assert result.events("name", "unfinished") == [("all", True), ("begun", False)]
    assert not result.totals["complete"]
