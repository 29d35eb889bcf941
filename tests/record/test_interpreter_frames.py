"""The interpreter's own native code: where it stands among Python frames, and whose time it is."""

import os
import subprocess

import pytest
from support import interpreters
from support.plait import names, share_of

EVAL = "_PyEval_EvalFrameDefault"


def test_what_is_inlined_into_the_eval_loop_runs_under_the_python_frames(record):
    source = """
        def add_up():
            total = 0
            for i in range(8_000_000):
                total += i * i
        add_up()
    """
    result = record(source, python=interpreters.find("3.12"))

    def leaves(*options):
        paths = [names(frames) for frames in result.stacks("function=add_up", frames="all", options=options)]
        assert all(path[path.index("<module>") - 1].startswith(EVAL) for path in paths)
        assert all(path[path.index("<module>") + 1] == "add_up" for path in paths)
        return {name for path in paths for name in path[path.index("add_up") + 1 :]}

    assert leaves() > leaves("--no-inline")


def test_all_frames_have_gc_right_under_the_collector(record):
    source = """
        import gc
        heap = [[] for _ in range(300000)]
        def collects():
            for _ in range(20):
                gc.collect()
        collects()
    """
    result = record(source, python=interpreters.find("3.12"))

    for frames in result.stacks("function=[gc]", frames="all", options=["--no-inline"]):
        path = names(frames)
        assert path[path.index("[gc]") - 1].startswith("gc_collect_main")


def stripped_copy(version, folder):
    """Returns the arguments of `record` for an interpreter without its symbol table."""
    original = interpreters.find(version)
    if version == "system":
        return {"python": original}
    subprocess.run(["strip", "-o", folder / "python", original], check=True)
    prefix = original.parents[1]
    settings = {"PYTHONHOME": str(prefix), "LD_LIBRARY_PATH": str(prefix / "lib")}
    return {"python": folder / "python", "env": {**os.environ, **settings}}


@pytest.mark.parametrize("version", ["system", "3.8", "3.12", "3.14t"])
def test_a_stripped_interpreter_has_finalizers_under_gc_and_other_threads_outside_it(
    record, tmp_path, version
):
    source = """
        import gc, threading, work

        def count(): sum(range(10_000_000))

        class Cycle:
            def __del__(self):
                count()
                thread = threading.Thread(target=count, name="bystander")
                thread.start()
                thread.join()

        cycle = Cycle()
        cycle.itself = cycle
        del cycle
        gc.collect()
    """
    result = record(source, **stripped_copy(version, tmp_path))

    assert result.warnings == [] and result.cpu("function=*__del__") > 0
    assert result.cpu("thread=bystander") > 0 and result.cpu("thread=bystander", "function=[gc]") == 0
    for frames in result.stacks("function=*__del__"):
        assert names(frames)[:2] == ["<module>", "[gc]"] and names(frames).count("[gc]") == 1


MODULES = """
    import heapq, math, pickle, random, re, struct, time

    records = [{"a": i, "b": str(i)} for i in range(5000)]
    numbers = [random.random() for _ in range(20000)]
    text = "abc,12 " * 5000

    def pickles(): pickle.loads(pickle.dumps(records))
    def sums(): math.fsum(numbers)
    def heaps(): heapq.heapify(numbers[:])
    def packs(): struct.Struct("20000d").pack(*numbers)
    def matches(): re.sub("([a-z]+),[0-9]x", "", text)
    def computes(): sorted(str(i).upper() for i in range(5000))

    for function in pickles, sums, heaps, packs, matches, computes:
        end = time.thread_time() + 0.25
        while time.thread_time() < end:
            for _ in range(10):
                function()
"""


def native_share(result, function):
    rows = result.rows("stacks", f"--filter=function={function}", "--filter=function!=[gc]")
    in_native = sum(row["value"] for row in rows if row["frames"][-1]["kind"] != "python")
    return in_native / sum(row["value"] for row in rows)


@pytest.mark.parametrize("version", ["system", "3.14t"])
def test_c_modules_are_native_code_however_they_are_linked(record, version):
    # Debian's interpreter has all of these built in, and no symbols. conda-forge's has only that of `re`.
    result = record(MODULES, python=interpreters.find(version), options=["--interval", "1ms"])

    for function in "pickles", "sums", "heaps", "packs", "matches":
        assert native_share(result, function) > 0.4, function
    assert native_share(result, "computes") < 0.2
    assert result.cpu("module=re") > 0.7 * result.cpu("function=matches")
    if version == "system":
        for caller, callee in [
            ("sums", "math.fsum"),
            ("heaps", "_heapq.heapify*"),
            ("packs", "*Struct.pack"),
        ]:
            assert {names(frames)[1] for frames in result.stacks(f"function={callee}")} == {caller}
        leaves = {names(frames)[-1] for frames in result.stacks("module=_pickle")}
        assert {"_pickle.dumps", "_pickle.loads"} <= leaves


JIT_PROGRAM = """
    import time

    def make(factor):
        def scale(x):  # a closure has a prologue, in which its frame has not begun
            x = x * factor + 0.5; x = x * 0.9999 - 0.5; x = x * factor + 0.5; x = x * 0.9999 - 0.5
            x = x * factor + 0.5; x = x * 0.9999 - 0.5; x = x * factor + 0.5; x = x * 0.9999 - 0.5
            y = x
            y = y * factor + 0.5; y = y * 0.9999 - 0.5; y = y * factor + 0.5; y = y * 0.9999 - 0.5
            y = y * factor + 0.5; y = y * 0.9999 - 0.5; y = y * factor + 0.5; y = y * 0.9999 - 0.5
            return y
        return scale

    def repeat(scale):
        end = time.thread_time() + 0.8
        while time.thread_time() < end:
            x = 1.0
            for _ in range(100_000):
                x = scale(x)

    repeat(make(1.0001))
"""


@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_time_in_the_jits_code_is_on_its_python_lines(record, version):
    result = record(JIT_PROGRAM, python=interpreters.find(version), env={**os.environ, "PYTHON_JIT": "1"})
    lines = {row["line"]: row["self"] for row in result.rows("source", "--function=*scale")}
    in_scale, in_repeat = sum(lines.values()), result.cpu("function=repeat")
    rows = result.rows("hotspots", "--frames=all", "--filter=function=[Python JIT]")

    assert max(row["total"] for row in rows) > 0.8 * in_repeat
    assert native_share(result, "repeat") < 0.05 and result.warnings == []
    assert in_scale > 0.6 * in_repeat
    assert lines[6] + lines[7] + lines[9] + lines[10] > 0.75 * in_scale
    assert (lines[6] + lines[7]) / (lines[6] + lines[7] + lines[9] + lines[10]) == share_of(0.5, 100)


def test_a_stripped_interpreters_jit_is_python_time_with_a_warning(record, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHON_JIT", "1")
    result = record(JIT_PROGRAM, **stripped_copy("3.13", tmp_path))

    assert native_share(result, "repeat") < 0.05
    assert "no symbol table" in dict(result.warnings)["python_jit"]
