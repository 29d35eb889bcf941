"""Code that a program generates: its names, its lines, and stacks that pass through it."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest
from support import interpreters
from support.attaching import running
from support.plait import PLAIT, PROGRAMS, Recording, names

HOT_LINE = 4


@pytest.fixture
def program(build):
    """Makes a program of statements that have `client` with its code loaded, and `run()`."""
    client = build.library("jit_client.c", *build.itt_flags())
    code = build.program("generated.c", "-c", "-fno-stack-protector", name="generated.o")
    return lambda statements: (
        f"""
        import os, signal, work
        print(os.getpid(), flush=True)
        client = work.load("{client}")
        client.load(b"{code}")
        def run(): client.run(work.seconds(0.4))
        {statements}
    """
    )


@pytest.fixture
def generate(record, program):
    def run(statements, *options):
        result = record(program(statements), options=options)
        Path(f"/tmp/perf-{result.done.stdout.split()[0]}.map").unlink(missing_ok=True)
        return result

    return run


def check_named(result, *functions):
    """Its frames lie between its caller's and its callback's, and nothing is left unnamed."""
    for stack in result.stacks(f"function={functions[-1]}"):
        after = names(stack)[names(stack).index("<module>") + 1 :]
        after = [name for name in after if "ffi" not in name and "ctypes" not in name.lower()]
        start = after.index(functions[0])
        assert after[0] == after[start - 1] == "run"
        assert after[start:] in (
            list(functions),
            [*functions, "called_back"],
            [*functions, "called_back", "count_to"],
        )
    assert result.cpu(f"function={functions[-1]}", "kind=jit") >= 0.95 * result.cpu("function=run") > 0
    assert result.cpu(f"function={functions[-1]}", "function!=called_back") > 0
    assert result.cpu("function=called_back") > 0 and result.warnings == []


def hottest_line(result):
    row = result.rows("hotspots", "--group-by=line", "--filter=kind=jit", "--filter=function!=called_back")[0]
    return Path(row["file"]).name, row["line"]


def test_the_jit_profiling_api(generate):
    result = generate("assert client.by_api(b'formula'); run()")
    check_named(result, "formula")
    assert hottest_line(result) == ("formula.txt", HOT_LINE)


def test_inlined_methods_and_modules(generate):
    result = generate("assert client.with_inlined(); run()")
    check_named(result, "outer", "inner")
    assert result.cpu("module=formulas") >= result.cpu("function=inner")


@pytest.mark.parametrize("way", ["by_module_load(None)", "by_gdb_list()"])
def test_whole_objects_give_names_lines_and_source(generate, way):
    result = generate(f"client.{way}; run()")
    check_named(result, "generated_kernel")
    assert hottest_line(result) == ("generated.c", HOT_LINE)
    assert "// the hot line" in result.text("source", "--function=generated_kernel")


@pytest.mark.parametrize("steps", ["name(); run()", "run(); name()"])
def test_a_perf_map_whenever_it_is_written(generate, steps):
    check_named(generate(f"name = lambda: client.by_perf_map(b'with spaces'); {steps}"), "with spaces")


def test_stacks_pass_through_code_that_is_gone_when_they_are_unwound(generate):
    # plait is stopped meanwhile, so it meets the last samples and the map only when the code is gone.
    # Before that it answers a question, which it does only after it has read the samples so far.
    result = generate(
        f"run(); os.system('until {PLAIT} control status result-0.plait; do sleep 0.1; done'); "
        "os.kill(os.getppid(), signal.SIGSTOP); run(); client.by_perf_map(b'gone'); "
        "client.unload(); os.kill(os.getppid(), signal.SIGCONT)",
        "--no-children",
    )
    check_named(result, "gone")


@pytest.mark.parametrize(
    ("way", "name", "ending"),
    [
        ("by_gdb_list()", "generated_kernel", "pass"),
        ("by_gdb_list()", "generated_kernel", "os.execv('/bin/true', ['true'])"),
        ("by_api(b'formula')", "formula", "os._exit(0)"),
    ],
)
def test_a_program_that_is_done_before_plait_reads_a_sample(program, script, way, name, ending):
    source = program(
        f"os.kill(os.getppid(), signal.SIGSTOP); client.{way}; run(); print(flush=True); {ending}"
    )
    with running([PLAIT, "record", "-q", "-o", "late.plait", sys.executable, script(source)]) as recorder:
        recorder.stdout.readline()
        time.sleep(0.3)  # in which the program would end, if it did not wait
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    check_named(Recording("late.plait"), name)


def test_code_that_takes_the_place_of_other_code(generate):
    result = generate("client.by_api(b'old'); run(); client.by_api(b'new'); run(); run()")
    assert result.cpu("function=old") == pytest.approx(result.cpu("function=new") / 2, abs=0.05)


def test_a_forked_child_keeps_the_names(generate):
    check_named(generate("client.by_api(b'formula'); os.wait() if os.fork() else run()"), "formula")


def test_a_cut_object_names_nothing_and_loses_nothing(generate):
    result = generate("[client.by_module_load(size) for size in range(1, 2000, 37)]; run()")
    check_named(result, "[generated code]")


def test_the_trampolines_of_cpython_add_no_frames(record):
    source = "import os, work\nprint(os.getpid())\ndef outer(): work.spin(0.2)\nouter()"
    result = record(source, python=interpreters.find("3.12"), env={**os.environ, "PYTHONPERFSUPPORT": "1"})
    Path(f"/tmp/perf-{result.answer}.map").unlink()
    assert {tuple(names(stack)[:3]) for stack in result.stacks("function=spin")} == {
        ("<module>", "outer", "spin")
    }


def test_numba_as_it_comes(record):
    result = record([sys.executable, PROGRAMS / "numba_kernels.py"])
    check_numba(result)
    assert result.warnings == []


def check_numba(result):
    for caller, kernel in (("serial", "add_up"), ("parallel", "add_up_in_parallel")):
        busy = result.selected(f"function={caller}")["effective_s"]
        named = [
            row["value"]
            for row in result.rows("stacks", f"--filter=function={caller}")
            if (row["frames"][-1]["function"], row["frames"][-1]["kind"]) == (kernel, "jit")
        ]
        assert busy > 0.4 and sum(named) >= 0.95 * busy
    # Also the workers' time is under the caller.
    assert result.cpu("function=add_up_in_parallel", "kind=jit", "function!=parallel") < 0.05
    assert result.selected("function=parallel", "function!=serial")["threads"] >= 2


def test_numba_with_its_own_pool_and_with_lines(record):
    settings = {"NUMBA_THREADING_LAYER": "workqueue", "NUMBA_ENABLE_PROFILING": "1"}
    result = record([sys.executable, PROGRAMS / "numba_kernels.py"], env={**os.environ, **settings})
    check_numba(result)
    lines = result.rows("source", "--function=add_up")
    assert "the hot line" in max(lines, key=lambda row: row["self"])["text"]
