"""Processes and threads that start in unusual ways are profiled, or else named with their CPU time."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.native import NVTX_HEADERS, go
from support.plait import PLAIT, PROGRAMS, wait_until

IN_OWN_NETWORK = ["unshare", "--map-root-user", "--net"]


def milliseconds_in(message):
    return float(re.search(r"([\d.]+) ms of CPU time", message)[1])


def sockets_of(pid):
    return list(Path("/dev/shm").glob(f"plait-{pid:08x}-*"))


@pytest.mark.parametrize("way", ["thrd_create", "dlsym", "raw-fork", "raw-exec", "early-call"])
def test_it_is_profiled(record, build, way):
    result = record([build.program("unusual_starts.c", "-lrt"), way])

    assert result.cpu("function=work") == pytest.approx(0.2, abs=0.05)
    assert result.warnings == []


def test_a_thread_that_waits_in_another_wrapper_of_its_start_is_profiled(record, build):
    wrapper = build.library("waiting_start.c")
    program = build.program("unusual_starts.c", "-lrt")

    result = record(["env", f"LD_PRELOAD={wrapper}", program, "thrd_create"])

    assert result.cpu("function=work") == pytest.approx(0.2, abs=0.05)
    assert result.warnings == []


@pytest.mark.parametrize("way", ["timer", "clone-thread"])
def test_a_thread_that_cannot_be_followed_is_warned_of(record, build, way):
    result = record([build.program("unusual_starts.c", "-lrt"), way])

    assert result.cpu("thread=[other threads]") == pytest.approx(0.2, abs=0.03)
    assert milliseconds_in(dict(result.warnings)["unseen_threads"]) == pytest.approx(200, abs=30)


def test_a_child_in_another_network_namespace_is_profiled(record, build):
    if subprocess.run([*IN_OWN_NETWORK, "true"]).returncode:
        pytest.skip("this machine does not permit namespaces")

    result = record([*IN_OWN_NETWORK, build.program("unusual_starts.c", "-lrt"), "raw-fork"])

    assert result.cpu("function=work") == pytest.approx(0.2, abs=0.05)
    assert result.warnings == []


def test_no_socket_is_left_behind(record):
    with subprocess.Popen([PLAIT, "record", "-o", "killed.plait", "cat"], stdin=subprocess.PIPE) as killed:
        wait_until(lambda: sockets_of(killed.pid))
        killed.kill()

    next_pid = record("import os; print(os.getppid())").answer

    assert sockets_of(killed.pid) == sockets_of(next_pid) == []


def test_a_child_of_a_go_program_is_warned_of(record, script, tmp_path):
    environment = {"HOME": str(tmp_path), **os.environ, "CGO_ENABLED": "1"}
    subprocess.run([go(), "build", "-o", "starter", PROGRAMS / "starter.go"], env=environment, check=True)
    child = script("import time, work; work.spin(0.3); time.sleep(0.5)")

    result = record(["./starter", sys.executable, child])
    message = dict(result.warnings)["unseen_processes"]

    assert "among them python" in message
    assert milliseconds_in(message) == pytest.approx(1000 * result.cpu("process=[other processes]"), abs=2)
    assert milliseconds_in(message) > 300


@pytest.mark.parametrize(
    "flags",
    [
        "-fsanitize=leak",
        "-fsanitize=address -static-libasan -s",
        "-fsanitize=address -static-libasan -no-pie",
    ],
)
def test_a_sanitized_program_runs_untouched_and_is_named(record, build, flags):
    program = build.program("print_environment.c", *flags.split(), name=re.sub(r"\W+", "_", flags))

    result = record([program], options=["-a", "all"], env={"A": "1"})

    assert (result.done.stdout, result.done.stderr) == ("A=1\n", "")
    assert "sanitizer" in dict(result.warnings)["not_profiled"]


@pytest.mark.parametrize("kind", ["strict", "one-thread", "all-threads"])
def test_the_agent_leaves_before_a_seccomp_filter_that_would_kill(record, build, kind):
    result = record([build.program("own_filter.c"), kind], options=["-a", "all"])

    assert result.cpu("function=before") > 0.05
    assert "seccomp filter" in dict(result.warnings)["not_profiled"]


def test_the_agent_stays_under_a_seccomp_filter_that_only_refuses_its_calls(record, build):
    result = record([build.program("own_filter.c"), "refusing"])

    assert result.cpu("function=after") > 0.15
    assert "not_profiled" not in dict(result.warnings)


@pytest.mark.parametrize("analysis", ["hotspots", "all"])
def test_a_librarys_own_functions_with_libcs_names_get_their_calls_whole(record, build, analysis):
    library = build.library("namesakes.c", "-std=c11", "-DLIBRARY")
    program = build.program("namesakes.c", "-std=c11", library)

    assert record([program], options=["-a", analysis]).done.stdout == "whole\n"


@pytest.mark.parametrize("analysis", ["hotspots", "all"])
def test_a_librarys_own_variables_with_libcs_names_stay_variables(record, build, analysis):
    library = build.library("variable_namesakes.c", "-DLIBRARY")
    program = build.program("variable_namesakes.c", library)

    assert record([program], options=["-a", analysis]).totals["exit_code"] == 0


def test_a_freed_signal_stack_is_left_alone_and_handlers_run_on_a_live_one(record, build):
    program = build.program("own_signal_stack.c")
    subprocess.run([program], check=True)

    result = record([program], options=["--interval", "1ms"])

    assert result.cpu("function=reuse_and_free_the_stack") > 0.3


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-c", "sleep 100 & trap '' TERM; sleep 0.2; kill -- -$$; wait $!; exit $(($? - 128))"],
        [
            sys.executable,
            "-c",
            "import os, signal, subprocess; child = subprocess.Popen(['sleep', '100']);"
            "signal.signal(15, signal.SIG_IGN); os.killpg(os.getpid(), 15); exit(-child.wait())",
        ],
    ],
    ids=["kill", "killpg"],
)
def test_the_programs_pid_names_its_process_group(record, command):
    result = record(command, status=signal.SIGTERM, start_new_session=True, timeout=60)

    assert result.totals["complete"]


@pytest.mark.parametrize(
    ("code", "program"),
    [
        (
            "shared_signal",
            "signal.signal(signal.SIGURG, lambda *_: None); signal.raise_signal(signal.SIGURG)",
        ),
        (
            "call_interrupted",
            "sender = subprocess.Popen(['sh', '-c', 'while kill -URG $PPID; do sleep 0.05; done']);"
            "libc.poll(None, 0, 60_000); sender.kill(); sender.wait()",
        ),
        ("memory_locked", "libc.mlockall(1)"),
    ],
)
def test_what_the_program_could_notice_is_warned_of(record, code, program):
    result = record(f"import ctypes, signal, subprocess; libc = ctypes.CDLL(None); {program}")

    assert code in dict(result.warnings)


def test_an_nvtx_event_that_is_left_out_is_warned_of(record, build):
    result = record([build.program("deferred_event.c", NVTX_HEADERS)])

    assert "timestamps: 1." in dict(result.warnings)["nvtx_left_out"]
