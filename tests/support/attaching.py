"""Starts programs without plait, and attaches to them."""

import os
import random
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.plait import PLAIT, PROGRAMS, Recording, plait, wait_until

READ_ONLY, INJECTED = [], ["--inject"]
in_both_ways = pytest.mark.parametrize("way", [READ_ONLY, INJECTED], ids=["read-only", "injected"])
BYSTANDERS = ["malloc", "vectors", "read", "epoll", "signals", "pipe", "messages", "pieces"]


@contextmanager
def started(command, **keywords):
    """A process of the test's, which does not outlive it."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(list(map(str, command)), encoding="utf-8", **{**pipes, **keywords}) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def running(command, **keywords):
    """The same, once it has printed a line."""
    with started(command, **keywords) as process:
        assert process.stdout.readline(), process.stderr.read()
        yield process


@contextmanager
def attached(pid, *options, executable=PLAIT, before=(), **keywords):
    """Records the process for the length of the block, or until it ends."""
    path = Path(f"attached-{len(list(Path().glob('attached-*.plait')))}.plait").absolute()
    command = [*before, executable, "record", "-q", "-o", path, "--pid", pid, *options]
    with started(command, **keywords) as recorder:

        def has_begun():
            assert recorder.poll() is None, recorder.stderr.read()
            asking = [executable, "control", "status", path]
            status = subprocess.run(asking, capture_output=True, encoding="utf-8", **keywords)
            return status.returncode == 0 and " 0 processes" not in status.stdout

        wait_until(has_begun)
        result = Recording(path)
        result.recorder = recorder
        yield result
        if Path(f"/proc/{pid}").exists():  # else it is finishing, which Ctrl-C would cut short
            recorder.send_signal(signal.SIGINT)
        assert (recorder.communicate()[1], recorder.returncode) == ("", 0)


def record_from_gate(command, options, gate=PROGRAMS / "gate", executable=PLAIT, before=(), **keywords):
    """Attaches to an interpreter that has started, and then lets it run its program to the end."""
    paths = filter(None, [str(gate), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "HOLD_AT_GATE": "1", "PYTHONPATH": os.pathsep.join(paths)}
    with running(command, env=environment, **keywords) as target:  # noqa: SIM117
        with attached(target.pid, *options, executable=executable, before=before, **keywords) as result:
            result.done = subprocess.CompletedProcess(command, 0, *target.communicate("\n"))
    assert target.returncode == 0, result.done.stderr
    return result


def status_of(pid, field):
    """For each thread."""
    values = []
    for path in Path(f"/proc/{pid}/task").glob("*/status"):
        lines = path.read_text().splitlines()
        values += [line.split(":", 1)[1].strip() for line in lines if line.startswith(f"{field}:")]
    return values


def is_left_alone(pid):
    return set(status_of(pid, "TracerPid")) == {"0"} and not any(
        state[0] in "tT" for state in status_of(pid, "State")
    )


def children_of(pid):
    return [
        int(child)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for child in path.read_text().split()
    ]


def attach_again_and_again(program, mode, way, times):
    """Every other read-only plait is killed, alone or with its sampling process. Returns the samples seen."""
    chance, samples = random.Random(mode), 0
    with running([program, mode]) as target:
        options = ["-q", "--force", "-o", "again.plait", "--pid", str(target.pid), "--interval", "1ms", *way]
        for turn in range(times):
            if way is READ_ONLY and turn % 2:
                with started([PLAIT, "record", *options]) as recorder:
                    time.sleep(chance.uniform(0, 0.06))
                    with_watcher = turn % 4 == 3
                    for pid in [*children_of(recorder.pid)[:with_watcher], recorder.pid]:
                        os.kill(pid, signal.SIGKILL)
            else:
                plait("record", *options, "--duration", "40ms", *(["-a", "all"] if way else []))
                samples += Recording("again.plait").totals["samples"]
            assert target.poll() is None, target.stderr.read()
            wait_until(lambda: is_left_alone(target.pid))
        rounds, complaint = target.communicate("end")
    assert (target.returncode, complaint) == (0, "") and int(rounds) > 0
    return samples
