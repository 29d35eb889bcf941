"""Programs whose answer is known give it when plait attaches, too."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import test_accuracy
import test_memory
import test_python_stacks
import test_waits
from support import interpreters
from support.attaching import INJECTED, READ_ONLY, in_both_ways, record_from_gate
from support.call_graph import TINY_CALLS, impossible_stacks
from support.memory import in_both_modes
from support.plait import PLAIT, PROGRAMS, names, require_perf_events, share_of
from support.shares import without_perf_events

EVERY_WAY = [
    pytest.param(version, way, id=f"{version}-{'injected' if way else 'read-only'}")
    for way, versions in [(READ_ONLY, interpreters.OLD_VERSIONS), (READ_ONLY, None), (INJECTED, None)]
    for version in versions or [*interpreters.VERSIONS, "system"]
]

ALTERNATING = """
    import ctypes, sys, work
    library = work.load(sys.argv[1])

    def native():
        library.burn(work.seconds(0.3))

    def bytecode():
        work.spin(0.15)

    def inner():
        native()
        bytecode()

    def outer():
        library.call_back(ctypes.CFUNCTYPE(None)(inner))

    outer()
"""


def check_alternating(result, warnings):
    inner = result.selected("function=inner")

    for frames in result.stacks("function=count_to", frames="user"):
        assert names(frames)[-9:-3] == ["<module>", "outer", "call_back", "inner", "native", "burn"]
        assert [frame["line"] for frame in frames if frame["kind"] == "python"] == [18, 16, 12, 6]
    assert inner["cpu_s"] == pytest.approx(0.45, abs=0.05)
    assert result.cpu("function=native") / inner["cpu_s"] == share_of(2 / 3, inner["samples"])
    assert result.totals["attached"] and list(dict(result.warnings)) == warnings


@pytest.fixture
def attach(script):
    """Makes what stands in for the fixture `record`."""

    def make(way):
        def record(program, *arguments, python=sys.executable, options=()):
            command = [python, script(program)] if isinstance(program, str) else program
            return record_from_gate([*command, *arguments], [*way, "--interval", "2ms", *options])

        return record

    return make


@pytest.mark.parametrize("version, way", EVERY_WAY)
def test_shares_and_the_order_of_frames_for_an_ordinary_user(script, build, monkeypatch, version, way):
    python, user = interpreters.find(version), {}
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are private
        home = Path(name)
        for file in [script(ALTERNATING), build.library("burn.c"), PROGRAMS / "work.py"]:
            shutil.copy(file, home)
        for folder in [PROGRAMS / "gate", PLAIT.parent, PLAIT.parents[1] / "lib"]:
            shutil.copytree(folder, home / folder.name)
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
            if version != "system":
                same_disk = python.stat().st_dev == home.stat().st_dev
                subprocess.run(
                    ["cp", "-al" if same_disk else "-a", python.parents[1], home / "py"], check=True
                )
                python = home / "py/bin/python"
        monkeypatch.chdir(home)
        check_alternating(
            record_from_gate(
                [python, home / "program.py", home / "libburn.so"],
                [*way, "--interval", "2ms"],
                gate=home / "gate",
                executable=home / "bin/plait",
                **user,
            ),
            ["python_old"] * (version in ("3.5", "3.6")),
        )


@in_both_ways
def test_shares_of_bytecode_native_code_system_calls_and_a_child(attach, build, way):
    test_accuracy.test_shares_of_bytecode_native_code_system_calls_and_a_child(attach(way), build, "4ms")


@in_both_ways
def test_kernel_time_is_not_charged_to_user_code(attach, build, way):
    test_accuracy.test_kernel_time_is_not_charged_to_user_code_between_the_calls(attach(way), build, "4ms")


def test_kernel_time_is_told_apart_by_perf_events_of_user_mode_too(script, build):
    require_perf_events()
    program = script("""
        import ctypes, os, sys, work
        alternate = work.load(sys.argv[1]).alternate
        alternate.restype = ctypes.c_double
        def both(): work.answer(alternate(os.open("/dev/zero", os.O_RDONLY), work.seconds(1.5)))
        both()
    """)
    unprivileged = ["setpriv", "--bounding-set", "-perfmon,-sys_admin"] if os.getuid() == 0 else []
    command = [sys.executable, program, build.library("burn.c")]
    result = record_from_gate(command, ["--interval", "1ms"], before=unprivileged)
    both = result.selected("function=both")

    assert result.cpu("function=in_user_mode") / both["cpu_s"] == share_of(result.answer, both["samples"])
    assert ("no_kernel_callers" in dict(result.warnings)) == (result.cpu("function=[kernel]") > 0)


BLOCKING_SENDS = """
    import socket, threading, time, work
    ours, theirs = socket.socketpair()

    def drain():
        while theirs.recv(1 << 16): pass

    def send():
        for _ in range(10): ours.sendall(bytes(8 << 20))

    def bookkeeping():
        for _ in range(200_000): pass

    threading.Thread(target=drain).start()
    spent = {send: 0, bookkeeping: 0}
    while time.thread_time() < 0.6:
        for part in spent:
            spent[part] += work.timed(part)
    ours.close()
    work.answer(spent[bookkeeping] / sum(spent.values()))
"""


@pytest.mark.parametrize("has_probes", [True, False], ids=["perf events", "no perf events"])
def test_the_cpu_time_of_blocking_sends_stays_with_them(script, build, has_probes):
    before = () if has_probes else without_perf_events(build)
    result = record_from_gate([sys.executable, script(BLOCKING_SENDS)], ["--interval", "4ms"], before=before)
    send, bookkeeping = (result.selected(f"function={name}") for name in ("send", "bookkeeping"))
    total = send["cpu_s"] + bookkeeping["cpu_s"]

    assert total == pytest.approx(0.6, abs=0.12)
    assert bookkeeping["cpu_s"] / total == share_of(result.answer, send["samples"] + bookkeeping["samples"])


def test_without_perf_events_native_time_stays_with_its_python_line(script, build):
    command = [sys.executable, script(ALTERNATING), build.library("burn.c")]
    result = record_from_gate(command, ["--interval", "2ms"], before=without_perf_events(build))

    assert result.cpu("function=native") == pytest.approx(0.3, abs=0.05)
    assert result.cpu("function=bytecode") == pytest.approx(0.15, abs=0.05)
    assert result.cpu("function=[native code]") == pytest.approx(0.3, abs=0.05)
    assert "--cap-add PERFMON" in dict(result.warnings)["no_native_frames"]


@in_both_ways
def test_threads_have_pythons_names(attach, way):
    test_python_stacks.test_threads_have_pythons_names(attach(way), sys.executable)


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.14t", "3.15"])
def test_no_impossible_stack_is_read_from_outside(attach, version):
    result = attach(READ_ONLY)([interpreters.find(version), TINY_CALLS, "1"], options=["--interval", "200us"])

    assert result.totals["samples"] > 300 and impossible_stacks(result) == []


@pytest.mark.parametrize("kilobytes, is_whole", [(900, True), (1500, False)])
def test_a_stack_is_whole_up_to_a_megabyte(attach, build, kilobytes, is_whole):
    result = attach(READ_ONLY)(
        f"import sys, work; work.load(sys.argv[1]).descend({kilobytes // 4}, work.seconds(0.2))",
        build.library("burn.c"),
        options=["--interval", "20ms"],
    )

    for path in map(names, result.stacks("function=count_to", frames="all")):
        assert "<module>" in path and (path.count("descend") == kilobytes // 4) == is_whole
        assert ("[native stack truncated]" in path) != is_whole


def test_injected_waits_are_exact(attach, python):
    test_waits.test_locks_queues_a_socket_and_a_sleep(attach(INJECTED), python)


@pytest.mark.parametrize("version", ["3.8", "3.12", "3.15"])
def test_injected_gil_under_a_hog(attach, version):
    test_waits.test_the_gil_under_a_hog(attach(INJECTED), version)


@in_both_modes
def test_injected_memory_counts_each_object_once(attach, python, mode):
    test_memory.check_sizes(attach(INJECTED)([python, PROGRAMS / "sizes.py", "500000"], options=mode))


def test_sampled_waits_have_their_objects_and_add_up(attach, python):
    result = attach(READ_ONLY)([python, PROGRAMS / "timed_waits.py"])
    rows = result.rows("waits", "--filter=thread=MainThread")

    for function, rounds, kind, what in [
        ("take_first", ["hold_first"], "lock", "Lock at timed_waits.py:"),
        ("get", ["feed_first", "feed_second"], "lock", "Queue at timed_waits.py:"),
        ("receive", ["receive"], "io", f"socket to 127.0.0.1:{result.answer['port']}"),
        ("nap", ["nap"], "sleep", ""),
    ]:
        took, asleep = zip(*(its for name in rounds for its in result.answer["rounds"][name]), strict=True)
        here = [row for row in rows if row["function"] == function and row["wait_kind"] == kind]
        assert all(row["object"].startswith(what) for row in here), here
        gil = sum(row["wait_s"] for row in rows if row["function"] == function and row["wait_kind"] == "gil")
        waited = sum(row["wait_s"] for row in here)
        assert 0.7 * test_waits.undisturbed(asleep) - gil <= waited <= 1.3 * sum(took), function
    for row in result.rows("threads"):
        assert sum(row[part] for part in test_waits.PARTS) == pytest.approx(row["life_s"])
    assert result.totals["waits_sampled"]


def test_equal_waits_in_a_row_get_equal_shares(script):
    program = script("""
        import time, work
        def first(): time.sleep(0.001)
        def last(): time.sleep(0.001)
        for _ in range(1000):
            end = time.monotonic() + 0.002
            while time.monotonic() < end: pass
            first()
            last()
    """)
    rows = record_from_gate([sys.executable, program], ["--interval", "3ms"]).rows("waits")
    first, last = (next(row for row in rows if row["function"] == name) for name in ("first", "last"))

    assert first["wait_s"] + last["wait_s"] > 1.8
    assert first["wait_s"] / (first["wait_s"] + last["wait_s"]) == share_of(
        0.5, first["count"] + last["count"]
    )


@pytest.mark.parametrize("version", ["3.7", "3.8", "3.12", "3.15"])
def test_the_sampled_gil_has_its_holder(attach, version):
    if version not in [*interpreters.OLD_VERSIONS, *interpreters.VERSIONS]:
        pytest.skip(f"conda-forge has no Python {version} for this architecture")
    result = attach(READ_ONLY)(test_waits.HOG, python=interpreters.find(version))
    waits = {row["wait_kind"]: row["wait_s"] for row in test_waits.rows_in(result, "victim")}
    holder = result.rows("gil")[0]

    (main,) = [row for row in result.rows("threads") if row["tid"] == row["pid"]]
    # The program's figure includes its time in the scheduler's queue, which is no wait.
    assert 0.9 * (result.answer - main["runnable_s"]) <= waits["gil"] + waits["sleep"] <= 1.1 * result.answer
    assert waits["gil"] > 2 * waits["sleep"]
    assert holder["function"] == "hog" and holder["blocked_others_s"] == pytest.approx(waits["gil"], rel=0.3)
