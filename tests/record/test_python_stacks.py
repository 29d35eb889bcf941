"""Python frames: their order among native ones, their names and their lines."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from support import interpreters
from support.call_graph import TINY_CALLS, impossible_stacks
from support.plait import PLAIT, names

CALLBACKS = """
    import ctypes, sys, work
    library = work.load(sys.argv[1])

    def d():
        library.burn(work.seconds(0.3))

    def c():
        d()

    def b():
        library.call_back(ctypes.CFUNCTYPE(None)(c))

    def a():
        b()

    a()
"""
CALLBACK_ORDER = ["<module>", "a", "b", "call_back", "c", "d", "burn", "hidden"]
BUSY = """
    import work

    def busy():
        work.spin(0.3)

    busy()
"""


def check_callback_order(result):
    for frames in result.stacks("function=count_to", frames="user"):
        assert names(frames)[-10:] == [*CALLBACK_ORDER, "spin", "count_to"]
    assert result.cpu("function=hidden") == pytest.approx(0.3, abs=0.05)
    assert result.totals["unwind_failed_s"] < 0.02


@pytest.mark.all_versions
def test_python_and_c_alternate_in_true_order(record, build, python):
    result = record(CALLBACKS, build.library("burn.c"), python=python)

    check_callback_order(result)
    assert result.warnings == []
    for frames in result.stacks("function=hidden"):
        assert [frame["line"] for frame in frames if frame["kind"] == "python"] == [17, 15, 12, 9, 6]
        assert frames[0]["function"] == "<module>"
        assert not any(frame["module"].startswith("python3") for frame in frames)
    for frames in result.stacks("function=hidden", frames="all"):
        outer = [frame["function"] for frame in frames[: names(frames).index("c")] if frame["module"] != ""]
        assert "call_back" in outer
    for path in map(names, result.stacks("function=hidden", frames="all", options=["--no-inline"])):
        assert all(path[path.index(name) - 1] == "_PyEval_EvalFrameDefault" for name in ("<module>", "c"))


def test_a_stripped_static_interpreter_and_exceptions(record, build):
    system = interpreters.find("system")
    check_callback_order(record(CALLBACKS, build.library("burn.c"), python=system))
    assert impossible_stacks(record([system, TINY_CALLS, "1"], options=["--interval", "200us"])) == []


@pytest.mark.parametrize("version", ["3.8", "3.10", "3.12"])
def test_a_stripped_interpreter_whose_eval_loop_is_split(record, build, version, tmp_path):
    original = interpreters.find(version)
    subprocess.run(["strip", "-o", "python", original], check=True)
    prefix = original.parents[1]
    environment = {**os.environ, "PYTHONHOME": str(prefix), "LD_LIBRARY_PATH": str(prefix / "lib")}

    check_callback_order(
        record(CALLBACKS, build.library("burn.c"), python=tmp_path / "python", env=environment)
    )


@pytest.mark.parametrize("version", ["3.9", "3.13"])
def test_an_interpreter_linked_to_libpython(record, build, version):
    prefix, library = interpreters.shared_library(version)
    host = build.program("shared_python.c", library, f"-Wl,-rpath,{library.parent}", name=f"shared-{version}")
    environment = {**os.environ, "PYTHONHOME": str(prefix)}

    check_callback_order(record(CALLBACKS, build.library("burn.c"), python=host, env=environment))


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.14"])
def test_a_renamed_libpython_that_is_loaded_late(record, build, script, version, tmp_path):
    prefix, library = interpreters.shared_library(version)
    renamed = shutil.copy(library, tmp_path / "libengine.so")
    result = record(
        [build.program("embedder.c"), renamed, script("import work\ndef busy(): work.spin(1.5)\nbusy()")],
        env={**os.environ, "PYTHONHOME": str(prefix), "LD_LIBRARY_PATH": str(prefix / "lib")},
    )

    assert result.cpu("function=before_python") == pytest.approx(0.2, abs=0.05)
    assert result.cpu("function=before_python", "kind=python") == 0
    assert result.cpu("function=busy") > 0.75
    for frames in result.stacks("function=spin", "kind=python", frames="user"):
        assert names(frames)[-4:] == ["main", "<module>", "busy", "spin"]


def record_embedded(record, build, script, version, *flags):
    """The recorder is stopped meanwhile, so only the agent can find the interpreter in time."""
    prefix, library = interpreters.shared_library(version)
    program = script("""
        import os, signal, threading
        def early(): sum(range(5_000_000))
        thread = threading.Thread(target=early, name="first")
        thread.start()
        thread.join()
        os.kill(os.getppid(), signal.SIGCONT)
    """)
    embedder = build.program("embedder.c", "-DSTOPS_RECORDER", *flags, name=f"stopping-embedder-{len(flags)}")
    return record(
        [embedder, library, "-S", program],
        env={**os.environ, "PYTHONHOME": str(prefix), "LD_LIBRARY_PATH": str(prefix / "lib")},
    )


@pytest.mark.parametrize("version", ["3.8", "3.14"])
def test_an_interpreter_that_is_loaded_late_has_python_frames_from_its_start(record, build, script, version):
    result = record_embedded(record, build, script, version)
    in_eval_loop = result.stacks("function=_PyEval_EvalFrameDefault", frames="all")
    without_python = [frames for frames in in_eval_loop if all(frame["kind"] != "python" for frame in frames)]

    # The eval loop has no frame yet for its first few instructions.
    assert len(without_python) <= 1 and result.warnings == []
    assert result.cpu("function=early", "thread=first") > 0


def test_an_interpreter_that_hides_its_start_is_found_later_with_a_warning(record, build, script):
    result = record_embedded(record, build, script, "3.11", "-DMORE_FLAGS=RTLD_DEEPBIND")

    assert "libpython3.11" in dict(result.warnings)["python_late"]


def test_a_program_with_python_inside_and_no_symbols_is_named_in_a_warning(record, script, tmp_path):
    # The program itself does not need these exports, so it runs as well if they have other names.
    original = interpreters.find("system").resolve()
    program = tmp_path / "nameless"
    program.write_bytes(
        original.read_bytes()
        .replace(b"PyEval_EvalFrame", b"Pyxxxx_xxxxxxxxx")
        .replace(b"\0PyCode_Type\0", b"\0Pyxxxx_xxxx\0")
    )
    program.chmod(0o755)
    result = record([program, "-S", "-c", "sum(range(10_000_000))"], env={**os.environ, "PYTHONHOME": "/usr"})

    assert "no symbols that lead to it" in dict(result.warnings)["python_unsupported"]


def test_plait_itself_is_not_taken_for_a_python_without_symbols(record):
    inner = record("sum(range(10_000_000))")
    counting = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000) SELECT max(i) FROM n"
    )
    result = record([PLAIT, "query", inner.path, counting])

    assert result.cpu("function=main") > 0
    assert "python_unsupported" not in dict(result.warnings)


def test_a_second_runtime_in_the_process_is_not_mistaken_for_the_first(record):
    _, other = interpreters.shared_library("3.9")
    source = f"""
        import ctypes, time
        other = ctypes.CDLL("{other}")
        def busy():
            end = time.thread_time() + 0.4
            while time.thread_time() < end:
                for _ in range(50_000):  # see work.spin
                    other.Py_GetVersion()
        busy()
    """
    assert record(source, python=interpreters.find("3.12")).cpu("function=busy") > 0.35


def test_a_venvs_entry_point_behind_a_shell_script(record, script, tmp_path):
    subprocess.run([interpreters.find("3.13"), "-m", "venv", "--without-pip", "venv"], check=True)
    program = script(BUSY)
    entry_point, wrapper = tmp_path / "entry", tmp_path / "wrapper.sh"
    entry_point.write_text(f"#!{tmp_path}/venv/bin/python\n{program.read_text()}")
    wrapper.write_text("#!/bin/sh\n./entry\nexec ./entry\n")
    entry_point.chmod(0o755)
    wrapper.chmod(0o755)
    result = record([wrapper])

    assert result.cpu("function=busy") == pytest.approx(0.6, abs=0.06)
    assert result.totals["processes"] == 2


def test_an_unknown_version_gets_native_stacks_and_a_warning(record, build):
    result = record([build.program("future_python.c", "-rdynamic")])

    assert result.cpu("function=main") > 0.05
    assert "Python 3.99.0" in dict(result.warnings)["python_unsupported"]


def test_tiny_calls_callbacks_and_generators_give_no_impossible_stack(record, python):
    result = record([python, "-X", "faulthandler", TINY_CALLS, "2"], options=["--interval", "100us"])

    assert impossible_stacks(result) == []
    assert result.cpu("function=main") == pytest.approx(2, abs=0.1)


def test_functions_whose_addresses_are_reused_keep_their_names(record, python):
    result = record(
        """
        import work
        for i in range(100):
            scope = {"spin": work.spin}
            exec(compile("def f%03d(): spin(0.02)" % i, "generated.py", "exec"), scope)
            scope.pop("f%03d" % i)()
        """,
        python=python,
        options=["--interval", "1ms"],
    )
    totals = {
        row["function"]: row["total"] for row in result.rows("hotspots") if row["file"] == "generated.py"
    }
    totals.pop("<module>", None)

    # A thread that shares its core may be passed over by several ticks in a row.
    assert len(totals) >= 98
    assert sum(0.008 < total < 0.04 for total in totals.values()) >= 90


@pytest.mark.all_versions
def test_lines_equal_the_interpreters_own(record, script, python):
    filler = "    x = 1\n" * 50000
    script(f"def long(probe):\n{filler}    probe('e')\n", "long.py")
    result = record(
        """
        import sys, work, long
        lines = {}

        def probe(name):
            lines[name] = sys._getframe(1).f_lineno
            scope = {"spin": work.spin}
            exec("def probe_%s(): spin(0.08)" % name, scope)
            scope["probe_" + name]()
            return ()

        def shapes():
            max(
                1,
                *probe(
                    "a"
                ),
                2,
            )
            try:
                try:
                    raise KeyError
                finally:
                    probe("b")
            except KeyError:
                probe("c")
            for _ in range(2):
                if _:
                    continue
                [0 for x in (1,)
                 for y in probe("d")]

        shapes()
        long.long(probe)
        work.answer(lines)
        """,
        python=python,
    )

    assert result.answer["e"] == 50002
    for name, line in result.answer.items():
        for frames in result.stacks(f"function=probe_{name}", frames="python"):
            assert frames[names(frames).index("probe") - 1]["line"] == line


def test_free_threads_each_have_their_own_stack_and_lines(record):
    result = record(
        """
        import threading, time

        def shared(first):
            end = time.thread_time() + 0.3
            if first:
                while time.thread_time() < end: sum(range(299999))
            else:
                while time.thread_time() < end: sum(range(299999))

        def one(): shared(True)
        def two(): shared(False)
        def three(): shared(True)
        def four(): shared(False)

        for target in (one, two, three, four):
            threading.Thread(target=target, name=target.__name__).start()
        """,
        python=interpreters.find("3.14t"),
    )

    for name, line in [("one", 7), ("two", 9), ("three", 7), ("four", 9)]:
        assert result.cpu(f"thread={name}", f"function={name}", f"line={line}") == pytest.approx(
            0.3, abs=0.06
        )


def test_threads_have_pythons_names(record, python):
    result = record(
        """
        import concurrent.futures, threading, work

        class Odd(threading.Thread):
            def __getattr__(self, name):
                raise SystemExit("looked at")

        thread = Odd(target=work.spin, args=(0.1,), name="a loader with a long name ü")
        thread.start()
        thread.join()
        with concurrent.futures.ThreadPoolExecutor(1, "pool") as pool:
            pool.submit(work.spin, 0.1)
        """,
        python=python,
    )
    threads = {row["thread"] for row in result.rows("hotspots", "--group-by", "thread")}

    assert {"MainThread", "a loader with a long name ü", "pool_0"} <= threads


def test_a_native_thread_that_calls_into_python_now_and_then(record, build, python):
    result = record(
        """
        import ctypes, sys, work
        libc, library = ctypes.CDLL(None), work.load(sys.argv[1])

        @ctypes.CFUNCTYPE(None)
        def visitor():
            work.spin(0.05)

        for _ in range(6):
            thread = ctypes.c_ulong()
            libc.pthread_create(ctypes.byref(thread), None, library.call_back, visitor)
            libc.pthread_join(thread, None)
        """,
        build.library("burn.c"),
        python=python,
    )

    for frames in result.stacks("function=spin", frames="user"):
        assert names(frames) == ["call_back", "visitor", "spin"]
    assert result.cpu("function=visitor") > 0.2


def test_garbage_collection_is_a_frame_of_the_thread_that_collects(record, build, python):
    result = record(
        """
        import gc, sys, threading, time, work
        heap = [[] for _ in range(300000)]
        burn = work.load(sys.argv[1]).burn
        threading.Thread(target=burn, args=(work.seconds(0.4),), name="bystander").start()

        def collects():
            end = time.thread_time() + 0.4
            while time.thread_time() < end:
                gc.collect()

        collects()
        """,
        build.library("burn.c"),
        python=python,
    )

    assert result.cpu("function=collects", "function!=[gc]") < 0.05
    assert result.cpu("thread=bystander", "function=[gc]") == 0
    assert names(result.stacks("function=collects")[0]) == ["<module>", "collects", "[gc]"]


def test_daemon_threads_in_native_code_survive_finalization(record, build, python):
    source = """
        import sys, threading, work
        burn = work.load(sys.argv[1]).burn

        def deep(levels):
            deep(levels - 1) if levels else burn(work.seconds(60))

        for _ in range(3):
            threading.Thread(target=deep, args=(400,), daemon=True).start()
        ballast = [str(i) for i in range(200000)]
        work.until_others_have_run(0.1)
    """
    for _ in range(3):
        result = record(source, build.library("burn.c"), python=python, options=["--interval", "100us"])
    assert result.cpu("function=deep") > 0


def test_a_subinterpreter_runs_inside_its_caller(record):
    result = record(
        """
        from concurrent import interpreters

        def outer():
            interpreters.create().exec("def inner():\\n for i in range(15000000): pass\\ninner()")

        outer()
        """,
        python=interpreters.find("3.14"),
    )

    for frames in result.stacks("function=inner", frames="user"):
        assert names(frames) == ["<module>", "outer", "<module>", "inner"]


def test_greenlets_keep_their_own_stacks(record):
    result = record("""
        import greenlet, work

        def heavy():
            for _ in range(300):
                work.spin(0.003)
                other.switch()

        def light():
            while True:
                work.spin(0.001)
                first.switch()

        first, other = greenlet.greenlet(heavy), greenlet.greenlet(light)
        first.switch()
    """)

    stacks = {tuple(names(frames)) for frames in result.stacks("function=spin", frames="python")}
    assert stacks == {("<module>", "heavy", "spin"), ("<module>", "light", "spin")}


@pytest.mark.parametrize("version", ["3.8", "3.13"])
def test_a_relative_script_with_only_top_level_code_that_changes_directory(record, script, tmp_path, version):
    script("import os\nos.chdir('/')\nfor i in range(5000000):\n    pass\n", "top.py")
    result = record([interpreters.find(version), "top.py"])
    (tmp_path / "top.py").unlink()
    hottest = result.rows("hotspots")[0]

    assert (hottest["function"], hottest["module"], hottest["file"]) == (
        "<module>",
        "top",
        f"{tmp_path}/top.py",
    )
    assert [row["text"] for row in result.rows("source", "--file", "top.py")][2] == "for i in range(5000000):"


def test_modules_have_dotted_names_and_methods_their_class(record, script, tmp_path):
    (tmp_path / "package/inner").mkdir(parents=True)
    script("", "package/__init__.py")
    script("import work\nclass Model:\n    def step(self): work.spin(0.1)", "package/inner/__init__.py")
    result = record("""
        import json.decoder, time, package.inner
        package.inner.Model().step()
        for _ in range(100):
            json.loads("[" + "1," * 30000 + "1]")
    """)
    modules = {row["function"]: row["module"] for row in result.rows("hotspots")}

    qualified = sys.version_info >= (3, 11)
    assert modules["Model.step" if qualified else "step"] == "package.inner"
    assert modules["JSONDecoder.decode" if qualified else "decode"] == "json.decoder"


def test_a_finalizer_runs_under_gc_and_threads_that_run_meanwhile_do_not(record, python):
    result = record(
        """
        import gc, threading, work

        class Cycle:
            def __del__(self):
                work.spin(0.1)
                thread = threading.Thread(target=work.spin, args=(0.2,), name="bystander")
                thread.start()
                thread.join()

        cycle = Cycle()
        cycle.itself = cycle
        del cycle
        gc.collect()
        ballast = [[] for _ in range(500000)]
        """,
        python=python,
    )

    assert result.cpu("thread=bystander", "function=[gc]") == 0
    assert names(result.stacks("function=*__del__")[0])[:2] == ["<module>", "[gc]"]
    assert not any("__libc_start_main" in names(frames) for frames in result.stacks("function=[gc]"))


def test_a_source_file_that_changed_during_the_run_is_named(record, script):
    script("import work\ndef edited(): work.spin(0.1)", "edited.py")
    if subprocess.check_output(["stat", "--format=%W", "edited.py"]).strip() == b"0":
        pytest.skip("this file system does not tell an old file from a generated one")
    time.sleep(0.05)  # file times advance a tick at a time
    result = record("""
        import time, work, edited
        time.sleep(0.1)
        with open("edited.py", "w") as file:
            file.write("# other text")
        edited.edited()
    """)

    assert "edited.py" in dict(result.warnings)["source_changed"]
