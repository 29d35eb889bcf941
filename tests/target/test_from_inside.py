"""`with plait.record()` and `%%plait`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.notebook import kernel
from support.plait import Recording, wait_until

pytestmark = pytest.mark.usefixtures("package")


def run(program, python=sys.executable):
    done = subprocess.run([python, "-W", "always", program], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done


def test_plaits_own_work_is_not_taken_for_an_older_childs(script):
    program = script("""
        import plait, plait.nvtx
        with plait.record("busy.plait"):
            for _ in range(3_000_000): plait.nvtx.push_range("step"), plait.nvtx.pop_range()
    """)
    run(program)
    assert "not_profiled" not in dict(Recording("busy.plait").warnings)


def test_only_the_block_is_recorded_and_it_can_be_done_again(script, package_python):
    program = script("""
        import plait, plait.nvtx, threading, time, work

        def outside(): work.spin(0.1)
        def first(): work.spin(0.2)
        def second(): return bytes(20_000_000), time.sleep(0.1)
        def background():
            begin.wait()
            work.spin(0.2)

        begin, early = threading.Event(), plait.nvtx.annotate("early")
        thread = threading.Thread(target=background, name="older")
        thread.start()
        outside()
        with plait.record("one.plait") as one:
            with early:
                first()
            begin.set()
            thread.join()
        outside()
        with plait.record(analysis=["threading", "memory"], memory_interval="exact") as two:
            kept = second()
        work.answer([str(one.path), str(two.path)])
    """)
    done = run(program, package_python)
    paths = json.loads(done.stdout)
    one, two = map(Recording, paths)

    assert done.stderr == "" and paths == [
        str(Path(name).absolute()) for name in ("one.plait", "program-1.plait")
    ]
    assert one.cpu("function=first", "range=early") == pytest.approx(0.2, abs=0.03)
    assert one.cpu("thread=older", "function=background") == pytest.approx(0.2, abs=0.03)
    assert one.cpu("function=outside") == two.cpu("function=outside") == two.cpu("function=first") == 0
    assert two.selected("function=second")["live_bytes"] == pytest.approx(20_000_000, rel=0.001)
    assert [row["wait_kind"] for row in two.rows("waits") if row["function"] == "second"] == ["sleep"]
    assert one.warnings == two.warnings == []


def test_an_exception_a_fork_and_a_wait_for_all_children(script):
    program = script("""
        import os, plait, sys, work

        def child(): work.spin(0.2)

        try:
            with plait.record("forked.plait"):
                if os.fork() == 0:
                    sys.exit(child())
                while True:
                    os.wait()
        except ChildProcessError:
            print("none left")
    """)

    assert run(program).stdout == "none left\n"
    assert Recording("forked.plait").cpu("function=child") == pytest.approx(0.2, abs=0.03)


def test_busy_children_from_before_get_a_warning(script):
    program = script("""
        import multiprocessing, plait, work
        with multiprocessing.get_context("fork").Pool(1) as pool, plait.record("pool.plait"):
            pool.apply(work.spin, (0.3,))
    """)
    run(program)

    assert "started before the block" in dict(Recording("pool.plait").warnings)["not_profiled"]


def test_a_program_that_dies_in_the_block_leaves_its_result(script):
    program = script("""
        import os, plait, work
        with plait.record("died.plait"):
            work.spin(0.2)
            os._exit(0)
    """)
    run(program)

    wait_until(lambda: Recording("died.plait").totals["complete"])  # the recorder outlives it
    assert Recording("died.plait").cpu("function=spin") > 0.15


def test_wrong_calls_raise_before_the_block_and_refusals_only_warn(script):
    program = script("""
        import plait
        open("taken.plait", "w").close()
        for options in [{"analysis": "memroy"}, {"intervall": "1ms"}, {"path": "taken.plait"}]:
            try:
                with plait.record(**options):
                    print("ran")
            except ValueError as error:
                print(str(error).splitlines()[0])
        with plait.record("outer.plait"), plait.record("inner.plait") as inner:
            print("ran")
        print(inner.path)
    """)
    done = run(program)
    memory, interval, taken, *rest = done.stdout.splitlines()

    assert "memory" in memory and "--interval" in interval and "taken.plait" in taken
    assert rest == ["ran", "None"] and "another plait is recording it" in done.stderr
    assert sorted(path.name for path in Path().glob("*.plait")) == ["outer.plait", "taken.plait"]


def test_under_plait_record_the_block_is_part_of_that_recording(record):
    result = record("""
        import plait, work
        with plait.record("inner.plait"):
            work.spin(0.2)
    """)

    assert "it was started under plait" in result.done.stderr and not Path("inner.plait").exists()
    assert result.cpu("function=spin") == pytest.approx(0.2, abs=0.03)


def test_the_magic_in_a_real_kernel(script):
    with kernel() as run_cell:
        run_cell("%load_ext plait\nimport work\ndef earlier():\n    work.spin(0.3)  # from the first cell")
        first = run_cell("%%plait -o cell.plait\nearlier()\nvalue = 6\nvalue * 7")
        failed = run_cell("%%plait -a all\nkept = bytes(30_000_000)\nearlier()\n1 / 0")
        wrong = run_cell("%%plait --no-such-option\nvalue = 0")
        awaiting = run_cell("%%plait\nimport asyncio\nawait asyncio.sleep(0)")
        after = run_cell("value")

    assert first["execute_result"]["text/plain"] == "42" and after["execute_result"]["text/plain"] == "6"
    assert (
        "work.py" in first["display_data"]["text/plain"] and "<iframe" in first["display_data"]["text/html"]
    )
    assert failed["error"]["ename"] == "ZeroDivisionError"
    assert "kept = bytes(30_000_000)" in failed["display_data"]["text/plain"]
    assert wrong["status"] == "error" and "--no-such-option" in wrong["stream"]["text"]
    assert "with plait.record():" in awaiting["stream"]["text"]
    result = Recording("cell.plait")
    assert result.cpu("function=earlier") == pytest.approx(0.3, abs=0.04)
    assert "# from the first cell" in result.text("source", "--function", "earlier")
    assert list(Path().glob("*.plait")) == [Path("cell.plait")]
