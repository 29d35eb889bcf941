"""Choosing when to record: by range, by time, from the program and from outside."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest
from support.plait import PLAIT, Recording, plait, wait_until

pytestmark = pytest.mark.usefixtures("package")


def test_capture_range_with_skip_and_count(record):
    result = record(
        """
        import work
        from plait import nvtx
        def outside(): work.spin(0.03)
        def inside(): work.spin(0.1)
        for step in range(6):
            with nvtx.annotate("step", domain="train", payload=step):
                with nvtx.annotate("inner"): inside()
            with nvtx.annotate("step"): outside()
        print("ran to its end")
        """,
        options=["--capture-range=step@train", "--capture-skip=2", "--capture-count=3"],
    )
    assert result.done.stdout == "ran to its end\n"
    assert result.events("name", "payload") == [
        event for step in (2, 3, 4) for event in (("step", step), ("inner", None))
    ]
    assert result.cpu("function=outside") == 0
    assert result.cpu("function=inside") == pytest.approx(0.3, abs=0.04)


def test_a_capture_range_that_never_comes_is_reported(record):
    result = record("import work; work.spin(0.1)", options=["--capture-range=step"])
    assert result.totals["cpu_s"] == 0 and [code for code, _ in result.warnings] == ["nothing_captured"]


def test_the_program_pauses_and_resumes(record, script):
    source = """
        import plait, work
        def warm_up(): work.spin(0.2)
        def measured(): work.spin(0.2)
        warm_up(), plait.nvtx.mark("early")
        plait.resume(), measured(), plait.nvtx.mark("kept"), plait.pause()
        warm_up(), plait.nvtx.mark("late")
        plait.resume(), measured()
    """
    result = record(source, options=["--start-paused"])

    assert result.events("name") == ["kept"]
    assert result.cpu("function=warm_up") == 0 and result.cpu() == pytest.approx(0.4, abs=0.05)
    assert result.totals["paused_s"] > 0.4
    subprocess.run([sys.executable, script(source)], check=True)


def test_resume_after_and_duration_with_kill(record):
    result = record(
        "while True: pass", options=["--resume-after=500ms", "--duration=1s", "--kill"], status=None
    )

    assert result.done.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)
    assert result.totals["complete"] and result.totals["elapsed_s"] >= 1 and result.cpu() > 0
    assert result.report("summary", "--time=:0.49")["totals"]["cpu_s"] == 0


@contextlib.contextmanager
def running(script, tmp_path, *options):
    """A program that does as each line of its input says, and answers when it has."""
    program = script("""
        import sys, work
        from plait import nvtx
        with nvtx.annotate("all"):
            for line in sys.stdin:
                with nvtx.annotate(line.strip()): work.spin(0.05)
                print(flush=True)
        sys.exit(7)
    """)
    result = Recording(tmp_path / "live.plait")
    command = [PLAIT, "record", "-q", "-o", result.path, *options, sys.executable, program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as recorder:

        def do(name):
            print(name, file=recorder.stdin, flush=True)
            assert recorder.stdout.readline() == "\n"

        do("first")
        yield result, do
    assert recorder.returncode == 7


def test_plait_control(script, tmp_path):
    with running(script, tmp_path) as (result, do):

        def control(*words, **keywords):
            return plait("control", words[0], result.path, *words[1:], **keywords)

        control("pause"), do("paused")
        assert json.loads(control("status", "--format=json").stdout)["state"] == "paused"
        control("resume"), control("mark", "a mark"), do("second")
        assert "recording" in control("status").stdout
        control("snapshot", "-o", "so far.plait"), do("third")
        assert "exists" in control("snapshot", "-o", "so far.plait", status=1).stderr
        control("stop")
        assert result.totals["complete"]
        do("after the stop")
        assert "has ended" in control("pause", status=1).stderr

    snapshot = Recording(tmp_path / "so far.plait")
    assert snapshot.events("name") == ["all", "first", "a mark", "second"] and not snapshot.totals["complete"]
    assert result.events("name") == ["all", "first", "a mark", "second", "third"]
    assert result.cpu("range=third") > 0 and result.warnings == []


def test_duration_finishes_the_result_and_waits_for_the_program(script, tmp_path):
    with running(script, tmp_path, "--duration=2s") as (result, do):
        wait_until(lambda: result.totals["complete"])
        do("too late")
    assert "too late" not in result.events("name") and result.totals["exit_code"] is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_cannot_control_it(script, tmp_path):
    with running(script, tmp_path) as (result, do), tempfile.TemporaryDirectory() as public:
        plait("control", "status", result.path)
        os.chmod(public, 0o777)
        command = [shutil.copy(PLAIT, public), "control", "stop", shutil.copy(result.path, public)]
        stranger = subprocess.run(command, user=65534, capture_output=True, text=True)
        assert stranger.returncode == 1 and "user" in stranger.stderr, stranger.stderr
        do("still recorded")
    assert "still recorded" in result.events("name")


@pytest.mark.parametrize(
    "options",
    [
        ["--kill"],
        ["--capture-skip=1"],
        ["--capture-range=a", "--capture-count=0"],
        ["--duration=soon"],
        ["--range-function=handler"],
    ],
)
def test_wrong_options_start_nothing(options, tmp_path):
    done = plait("record", *options, "touch", "started", status=125)
    assert options[-1].partition("=")[0] in done.stderr or "soon" in done.stderr
    assert list(tmp_path.iterdir()) == []
