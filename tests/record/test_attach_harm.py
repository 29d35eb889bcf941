"""A process cannot tell that plait has attached. `make test-attach` does the same hundreds of times."""

import sys
from pathlib import Path

import pytest
from support.attaching import (
    BYSTANDERS,
    attach_again_and_again,
    attached,
    in_both_ways,
    is_left_alone,
    running,
    status_of,
)
from support.plait import plait, wait_until


@in_both_ways
@pytest.mark.parametrize("mode", BYSTANDERS)
def test_results_are_unchanged_and_nothing_is_left_stopped(build, mode, way):
    samples = attach_again_and_again(build.program("bystander.c"), mode, way, 8)

    assert samples > 0 or mode == "read"


@pytest.mark.parametrize("mode", ["epoll", "pipe", "pieces"])
def test_stopping_a_thread_that_an_agent_samples_ends_none_of_its_calls(build, mode):
    with running([build.program("bystander.c"), mode]) as target:
        with attached(target.pid, "--inject"):
            wait_until(lambda: is_left_alone(target.pid))
            for _ in range(30):
                refusal = plait("record", "--pid", str(target.pid), "--inject", status=None).stderr
                assert "another plait is recording it" in refusal
        _, complaint = target.communicate("end")

    assert (target.returncode, complaint) == (0, "")


def cpu_seconds_of(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def test_a_running_thread_is_never_stopped(script):
    """The kernel counts each stop as a voluntary switch. Only a stop can end a call, or drop a setuid bit."""
    with running([sys.executable, script("print(flush=True)\nwhile True: pass")]) as target:
        before = status_of(target.pid, "voluntary_ctxt_switches")
        with attached(target.pid, "--interval", "1ms") as result:
            start = cpu_seconds_of(target.pid)
            wait_until(lambda: cpu_seconds_of(target.pid) > start + 0.3)
        assert "running" in plait("dump", "--pid", str(target.pid)).stdout

        assert status_of(target.pid, "voluntary_ctxt_switches") == before
    assert result.totals["samples"] > 30


def test_injecting_says_when_a_sockets_timeout_began_anew(script):
    program = script("""
        import ctypes, socket, struct
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 1000, 0))
        print(flush=True)
        ctypes.CDLL(None).read(ours.fileno(), ctypes.create_string_buffer(1), 1)
    """)
    with running([sys.executable, program]) as target:
        wait_until(lambda: status_of(target.pid, "State")[0].startswith("S"))
        with attached(target.pid, "--inject") as result:
            pass

        assert target.poll() is None and list(dict(result.warnings)) == ["timeout_restarted"]
