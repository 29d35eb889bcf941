"""plait as the collector of programs that use Intel's ITT."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.plait import CLOCK_ERROR_S, ROOT, lacking


@pytest.fixture
def client(build):
    return build.program("itt_client.c", *build.itt_flags())


def test_nested_and_overlapped_tasks(record, client):
    result = record([client, "tasks"])
    events = {row["name"]: row for row in result.rows("events")}

    assert result.events("domain", "name", "style") == [
        ("client", "outer", "push"),
        ("client", "inner", "push"),
        ("client", "first", "start"),
        ("client", "second", "start"),
        ("other", "apart", "push"),
    ]
    assert events["inner"]["depth"] == 1
    assert events["second"]["start_s"] < events["first"]["end_s"] < events["second"]["end_s"] - 0.05
    assert result.cpu("range=outer") == pytest.approx(0.3, abs=0.03)
    assert result.cpu("range=inner") == pytest.approx(0.2, abs=0.03)
    assert result.cpu("thread=helper") == pytest.approx(0.05, abs=0.02)
    assert result.warnings == []


def test_domains_can_be_chosen(record, client):
    assert record([client, "tasks"], options=["--exclude-domain=client"]).events("name") == ["apart"]


def test_frames_events_and_markers(record, client):
    result = record([client, "frames"])
    events = result.rows("events")

    assert result.events("domain", "name", "style") == [
        *[("client", "frame", "start")] * 3,
        ("ITT", "with end", "start"),
        ("ITT", "alone", "mark"),
        ("client", "marker", "mark"),
    ]
    assert all(row["duration_s"] >= 0.049 for row in events[:4])
    assert all(a["end_s"] <= b["start_s"] for a, b in zip(events, events[1:]))
    assert result.warnings == []


def test_counters_and_metadata(record, client):
    result = record([client, "values"])

    def counted(name):
        rows = result.rows("timeline", f"--metric=counter:{name}", "--bin=1us")
        return max(row["max"] for row in rows if row["samples"]), sum(row["samples"] for row in rows), rows

    assert counted("items")[:2] == (2000, 2001) and counted("items")[2][-1]["value"] == 42
    assert counted("loss")[:2] == (-0.25, 1)
    assert result.events("name", "payload") == [
        ("described", {"shape": [2, -3, 4], "rate": 0.5, "file": 'a "b".txt'}),
        ("formatted", {"text": "batch of 32"}),
    ]


def test_pause_resume_and_detach(record, client):
    result = record([client, "control"])

    assert result.done.stdout == "ran to its end\n"
    assert result.events("name") == ["resumed"] and result.totals["complete"]
    assert result.cpu("function=dropped") == 0 and result.cpu("function=kept") == pytest.approx(0.1, abs=0.02)


def test_a_lock_of_the_programs_own_is_a_wait(record, client):
    result = record([client, "own-lock"])
    (wait,) = [row for row in result.rows("waits") if "the gate" in row["object"]]
    waiter = max(result.rows("threads"), key=lambda row: row["cpu_s"])

    assert (wait["wait_kind"], wait["function"], wait["count"]) == ("lock", "pass_gate", 1)
    inside_s, around_s = result.answer
    assert inside_s - CLOCK_ERROR_S <= wait["wait_s"] <= around_s + CLOCK_ERROR_S
    assert wait["released_by"] == "open_gate"
    assert result.totals["spin_s"] == pytest.approx(waiter["cpu_s"], abs=0.03)
    assert waiter["cpu_s"] + waiter["lock_wait_s"] <= waiter["life_s"] + 0.01  # spinning counts once


def test_misuse_is_counted_and_harms_nothing(record, client):
    result = record([client, "misuse"])
    pids = dict(result.events("name", "pid"))

    assert {"parent", "child", "", "never ended"} <= set(pids) and pids["parent"] != pids["child"]
    assert {code for code, _ in result.warnings} == {
        "pop_without_push",
        "unknown_range_id",
        "unfinished_range",
        "itt_left_out",
    }


def test_another_collector_is_left_in_place(record, client):
    result = record([client, "tasks"], env={**os.environ, "INTEL_LIBITTNOTIFY64": "./its-own.so"})
    assert result.events("name") == [] and [code for code, _ in result.warnings] == ["other_itt_collector"]


def test_the_ittapi_package(record, build):
    build.itt_flags()
    result = record("""
        import os, threading, ittapi, work

        @ittapi.task
        def decorated(): work.spin(0.1)

        def helper():
            ittapi.thread_set_name("named by ITT")
            work.spin(0.05)

        with ittapi.task("outer", domain="mine"): decorated()
        first, second = ittapi.overlapped_task("first"), ittapi.overlapped_task("second")
        first.begin(), second.begin(), first.end(), second.end()
        with ittapi.event("event"): threading.Thread(target=helper).start()
        for thread in threading.enumerate()[1:]: thread.join()
        with ittapi.paused_region(), ittapi.task("paused"): pass
        work.answer([name for name in os.environ if name.startswith("INTEL")])
    """)
    assert result.events("domain", "name") == [
        ("mine", "outer"),
        ("ittapi", "decorated"),
        ("ittapi", "first"),
        ("ittapi", "second"),
        ("ITT", "event"),
    ]
    assert result.cpu("range=outer", "function=decorated") == pytest.approx(0.1, abs=0.02)
    assert result.cpu("thread=named by ITT") > 0.03 and result.answer == [] and result.warnings == []


@pytest.mark.parametrize("runtime", ["libomp.so", "libiomp5.so", "libtbb.so.12", "libno-pool.so"])
def test_thread_pools_are_given_no_collector(record, build, runtime):
    """With one, they would make some twenty calls for each parallel region."""
    library = build.library("itt_client.c", *build.itt_flags(), name=runtime)
    program = f"import ctypes; ctypes.CDLL('{library}').main(2, (ctypes.c_char_p * 2)(b'', b'values'))"
    result = record([sys.executable, "-c", program])
    assert bool(result.events("name")) == (runtime == "libno-pool.so")


@pytest.mark.parametrize("runtime, flag", [("libomp.so.5", "-fopenmp"), ("libtbb.so.12", "-O2")])
def test_a_thread_pool_under_another_name_is_silent_too(record, build, tmp_path, runtime, flag):
    original = Path(subprocess.check_output(["cc", f"-print-file-name={runtime}"], text=True).strip())
    if not original.is_absolute():
        lacking(runtime)
    renamed = tmp_path / f"libxyz{runtime[6:]}"
    renamed.write_bytes(original.read_bytes().replace(runtime.encode(), renamed.name.encode()))
    flags = [flag, "-Wl,--as-needed", renamed, f"-Wl,-rpath,{tmp_path}"]
    result = record([build.program(ROOT / "bench/regions.cpp", *flags, name=runtime[3:6], compiler="c++")])

    assert result.cpu(f"module={renamed.name}") > 0 and result.events("name") == []
    assert not any("TBB" in row["thread"] for row in result.rows("threads"))  # which it tells a collector
