"""Native frames: unwinding them, and their names and lines."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support.plait import PROGRAMS, ROOT, names

CALL = """
    import sys, work

    def caller():
        getattr(work.load(sys.argv[1]), sys.argv[2])(work.seconds(0.3))

    caller()
"""


def line_of(file, comment):
    return next(n for n, line in enumerate((PROGRAMS / file).read_text().splitlines(), 1) if comment in line)


@pytest.fixture
def kernels(build):
    return build.library("kernel_callers.c", PROGRAMS / "kernels.S")


@pytest.mark.parametrize(
    "entry, leaf", [("run_kernel", "kernel"), ("run_generated_kernel", "[generated code]")]
)
def test_a_kernel_without_cfi_has_its_true_callers(record, kernels, entry, leaf):
    if os.uname().machine != "x86_64":
        pytest.skip("only x86-64 has rules from machine code")
    result = record(CALL, kernels, entry, options=["--interval", "1ms"])

    for frames in result.stacks(f"function={leaf}"):
        assert names(frames)[:2] == ["<module>", "caller"]
        assert names(frames)[-3:] == [entry, "true_caller", leaf]
        assert frames[-1]["kind"] == ("native" if leaf == "kernel" else "jit")
    assert result.cpu(f"function={leaf}") > 0.25
    assert result.cpu("function=caller", "function!=[unwind failed]") == result.cpu("function=caller")


def test_where_unwinding_fails_the_leaf_a_marker_and_all_python_frames_remain(record, kernels, python):
    result = record(CALL, kernels, "run_opaque_kernel", python=python)

    assert names(result.stacks("function=opaque_kernel")[0]) == [
        "<module>",
        "caller",
        "[unwind failed]",
        "opaque_kernel",
    ]
    totals = result.totals
    assert totals["unwind_failed_s"] == pytest.approx(result.cpu("function=opaque_kernel"), abs=0.02)
    assert 0.25 - totals["unsampled_s"] < totals["unwind_failed_s"] < 0.35  # ticks can miss a crowded core


@pytest.mark.parametrize("kilobytes, whole", [(200, True), (1000, True), (2000, False)])
def test_large_native_stacks_under_deep_python_ones(record, build, kilobytes, whole):
    result = record(
        f"""
        import sys, work

        descend = work.load(sys.argv[1]).descend

        def down(levels):
            down(levels - 1) if levels > 1 else descend({kilobytes // 4}, work.seconds(0.2))

        down(500)
        """,
        build.library("burn.c"),
    )

    for path in map(names, result.stacks("function=hidden")):
        assert path[:501] == ["<module>"] + ["down"] * 500
        assert path.count("descend") == kilobytes // 4 if whole else path[501] == "[native stack truncated]"


def test_a_program_without_python_has_native_stacks_through_handlers_and_coroutines(record, build):
    result = record([build.program("other_stacks.c")])

    for path in map(names, result.stacks("function=in_handler")):
        assert path[0] == "_start" and path.index("main") < path.index("interrupted") < path.index(
            "in_handler"
        )
    assert result.cpu("function=in_coroutine") == pytest.approx(0.2, abs=0.05)
    assert names(result.stacks("function=in_handler", frames="python")[0]) == ["[native thread]"]


def test_lines_and_inlined_functions_come_from_dwarf(record, build):
    result = record(CALL, build.library("burn.c"), "burn")
    hidden, spin, count_to = result.stacks("function=count_to")[0][-3:]

    assert (hidden["file"], hidden["line"]) == (
        str(PROGRAMS / "burn.c"),
        line_of("burn.c", "that is inlined"),
    )
    assert (spin["function"], spin["module"]) == ("spin", "libburn.so")
    assert (count_to["file"], count_to["line"]) == (
        str(PROGRAMS / "spin.h"),
        line_of("spin.h", "the hot line"),
    )
    assert result.rows("hotspots", "--no-inline")[0]["function"] == "hidden"
    hot = max(result.rows("source", "--function", "count_to"), key=lambda row: row["self"])
    assert "the hot line" in hot["text"] and hot["native"] == hot["self"]


@pytest.fixture
def stripped(build, tmp_path):
    original = build.library("burn.c")
    (tmp_path / "debug").mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", original, "debug/burn.debug"], check=True)
    subprocess.run(
        ["objcopy", "--strip-all", "--add-gnu-debuglink=debug/burn.debug", original, "libburn.so"], check=True
    )
    return tmp_path / "libburn.so"


def test_code_without_symbols_is_grouped_by_function(record, build, stripped):
    symbols = subprocess.check_output(["nm", build.library("burn.c")], text=True)
    address = int(re.search(r"(\w+) t hidden", symbols)[1], 16)
    result = record(CALL, stripped, "burn")

    assert names(result.stacks("function=burn")[0])[-2:] == ["burn", f"[{address:#x} under burn]"]
    assert result.rows("hotspots")[0]["self"] > 0.25


def test_a_debug_file_is_found_in_a_search_dir_if_it_is_the_right_one(record, build, stripped):
    assert record(CALL, stripped, "burn", options=["--search-dir", "debug"]).cpu("function=count_to") > 0.25

    other = build.library("burn.c", "-O1", name="libburn-other.so")
    subprocess.run(["objcopy", "--only-keep-debug", other, "debug/burn.debug"], check=True)
    assert record(CALL, stripped, "burn", options=["--search-dir", "debug"]).cpu("function=hidden") == 0


def test_moved_sources_are_found_in_a_search_dir_and_can_be_kept_out(record, build):
    library = build.library("burn.c", f"-fdebug-prefix-map={PROGRAMS}=/gone/programs", name="libmoved.so")
    searching = ["--search-dir", PROGRAMS.parent]

    def texts(*options):
        return "".join(
            row["text"]
            for row in record(CALL, library, "burn", options=options).rows("source", "--file", "burn.c")
        )

    assert texts() == ""
    assert "that is inlined" in texts(*searching)
    assert texts(*searching, "--no-source") == ""


def test_cpp_names_are_demangled(record, build):
    result = record([build.program("shapes.cpp", compiler="c++")])

    assert result.rows("hotspots", "--no-inline")[0]["function"] == "shapes::Grid<double>::relax"


def test_cython_functions_have_their_own_names(record, script):
    script(
        """
        cdef extern from "spin.h":
            void spin(double)

        cdef class Solver:
            def run_all(self):
                inner_loop()

        cdef void inner_loop():
            spin(0.2)
        """,
        "solver.pyx",
    )
    environment = {**os.environ, "CFLAGS": f"-O0 -I{PROGRAMS}"}
    subprocess.run(
        [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "-3", "solver.pyx"],
        env=environment,
        check=True,
    )
    path = names(record("import solver; solver.Solver().run_all()").stacks("function=inner_loop")[0])

    assert path.index("Solver.run_all") < path.index("inner_loop")


@pytest.fixture
def plugin_host(build):
    for name in ("first", "other"):
        build.library("plugin.c", f"-DNAME={name}", name=f"lib{name}.so")
    return build.library("plugin_host.c", "-Wl,-rpath,$ORIGIN", "-Wl,--enable-new-dtags")


def test_libraries_that_take_turns_at_one_address_each_get_their_own_samples(record, plugin_host):
    result = record(
        """
        import sys, threading, work
        host = work.load(sys.argv[1])

        def runs_first(): host.run_plugin(b"libfirst.so", b"first", work.seconds(0.003))
        def runs_other(): host.run_plugin(b"libother.so", b"other", work.seconds(0.003))

        def take_turns():
            for _ in range(100):
                runs_first()
                runs_other()

        for _ in range(2):
            threading.Thread(target=take_turns).start()
        """,
        plugin_host,
        options=["--interval", "500us"],
    )

    for name, wrong in [("first", "other"), ("other", "first")]:
        assert result.cpu(f"module=lib{wrong}.so", f"function=runs_{name}") == 0
        assert result.cpu(f"module=lib{name}.so", f"function={name}") > 0.4


def test_code_that_loads_and_exits_before_plait_looks_is_named(record, build):
    result = record(
        """
        import os, signal, sys, work
        os.kill(os.getppid(), signal.SIGSTOP)
        if os.fork() == 0:
            work.load(sys.argv[1]).burn(work.seconds(0.1))
            os._exit(0)
        os.wait()
        os.kill(os.getppid(), signal.SIGCONT)
        """,
        build.library("burn.c"),
    )

    assert result.cpu("function=hidden") > 0.05


def test_a_library_replaced_on_disk_never_gets_the_new_files_names(record, build, plugin_host):
    shutil.copy(build.folder / "libfirst.so", "lib.so")
    shutil.copy(build.folder / "libother.so", "new.so")
    result = record("""
        import os, work
        library = work.load("./lib.so")
        os.rename("new.so", "lib.so")
        library.first(work.seconds(0.3))
    """)

    assert result.cpu("module=lib.so") > 0.25
    assert result.cpu("function=other") == 0
    assert result.cpu("function=first") > 0.25 or "library_unreadable" in dict(result.warnings)


def test_numpy_and_pandas_unwind_to_the_root(record):
    result = record([sys.executable, ROOT / "examples/rolling_model.py"])
    totals = result.totals

    assert result.cpu("function=*gemm*") > 0
    assert result.cpu("function=smooth") > 0
    if os.uname().machine == "x86_64":
        assert totals["unwind_failed_s"] <= 0.01 * totals["cpu_s"]
