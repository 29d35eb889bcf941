"""Recording CPython 2.6 to 3.7. The programs here run on all of them."""

import pytest
from support import interpreters
from support.call_graph import TINY_CALLS, impossible_stacks
from support.memory import EXACT, MIB, SAMPLED, has_about, sums_by_function
from support.plait import names, share_of

pytestmark = pytest.mark.parametrize("version", interpreters.OLD_VERSIONS)


@pytest.fixture
def python(version):
    return interpreters.find(version)


def test_python_and_c_alternate_in_true_order_with_their_shares(record, build, python, version):
    result = record(
        """
        import ctypes, sys, work
        library = work.load(sys.argv[1])

        def heavy():
            library.burn(work.seconds(0.3))

        def light():
            library.burn(work.seconds(0.1))

        def inner():
            heavy()
            light()

        def outer():
            library.call_back(ctypes.CFUNCTYPE(None)(inner))

        outer()
        """,
        build.library("burn.c"),
        python=python,
        options=["--interval", "1ms"],
    )

    for frames in result.stacks("function=count_to", "function!=light", frames="user"):
        assert names(frames)[-9:-3] == ["<module>", "outer", "call_back", "inner", "heavy", "burn"]
        assert [frame["line"] for frame in frames if frame["kind"] == "python"] == [18, 16, 12, 6]
    loop = "PyEval_EvalFrameEx" if version < "3.6" else "_PyEval_EvalFrameDefault"
    for path in map(names, result.stacks("function=hidden", frames="all", options=["--no-inline"])):
        assert all(path[path.index(name) - 1] == loop for name in ("<module>", "outer", "inner"))
    assert result.cpu("function=heavy") / result.cpu("function=inner") == share_of(0.75, 100)
    assert all(code == "python_old" and f"Python {version}." in text for code, text in result.warnings)


def test_lines_far_apart_and_names_outside_ascii(record, script, python, tmp_path):
    (tmp_path / "dätä").mkdir()
    gap = "\n" * 200
    source = f"import work\n\n\ndef far():{gap}    work.spin(0.1){gap * 2}    work.spin(0.1)\nfar()"
    program = script(source, "dätä/far.py")
    result = record([python, program], env={"LC_ALL": "C.UTF-8", "PYTHONPATH": str(tmp_path)})

    places = {
        (frames[1]["file"], frames[1]["line"]) for frames in result.stacks("function=spin", frames="python")
    }
    assert places == {(str(program), 204), (str(program), 604)}


def test_threads_have_their_own_stacks_and_names(record, build, python):
    result = record(
        """
        import ctypes, sys, threading, work
        libc, library = ctypes.CDLL(None), work.load(sys.argv[1])

        def in_python(): work.spin(0.2)
        def in_c(): library.burn(work.seconds(0.2))
        def visitor(): work.spin(0.2)

        for target in (in_python, in_c):
            threading.Thread(target=target, name="thread " + target.__name__).start()
        native, callback = ctypes.c_ulong(), ctypes.CFUNCTYPE(None)(visitor)
        libc.pthread_create(ctypes.byref(native), None, library.call_back, callback)
        libc.pthread_join(native, None)
        """,
        build.library("burn.c"),
        python=python,
    )

    for name in ("in_python", "in_c"):
        assert result.cpu(f"thread=thread {name}", f"function={name}") == pytest.approx(0.2, abs=0.06)
        assert result.stacks(f"function={name}", frames="python")[0][0]["module"] == "threading"
    assert result.cpu("function=visitor") == pytest.approx(0.2, abs=0.06)


def test_tiny_calls_give_no_impossible_stack(record, python, version):
    if version == "2.6":
        pytest.skip("the program has set literals")
    assert impossible_stacks(record([python, TINY_CALLS, "0.7"], options=["--interval", "100us"])) == []


def test_daemon_threads_in_native_code_survive_finalization(record, build, python):
    source = """
        import sys, threading, work
        burn = work.load(sys.argv[1]).burn

        def deep(levels):
            deep(levels - 1) if levels else burn(work.seconds(60))

        thread = threading.Thread(target=deep, args=(100,))
        thread.daemon = True
        thread.start()
        ballast = [str(i) for i in range(200000)]
        work.until_others_have_run(0.1)
    """
    result = record(source, build.library("burn.c"), python=python, options=["--interval", "200us"])

    assert result.cpu("function=deep") > 0


def test_waits_are_recorded_and_the_gil_is_followed_or_warned_of(record, python, version):
    result = record(
        """
        import threading, time, work

        def nap(): time.sleep(0.2)
        def take(): lock.acquire()
        def hold():
            nap()
            lock.release()

        lock = threading.Lock()
        lock.acquire()
        threading.Thread(target=hold).start()
        take()
        threading.Thread(target=work.spin, args=(0.1,)).start()
        work.spin(0.1)
        """,
        python=python,
        options=["-a", "all"],
    )
    waits = {
        (row["function"], row["wait_kind"]): row
        for row in sorted(result.rows("waits"), key=lambda row: row["wait_s"])
    }

    assert waits["nap", "sleep"]["wait_s"] > 0.15
    assert waits["take", "lock"]["wait_s"] > 0.1 and waits["take", "lock"]["released_by"] == "hold"
    is_warned = any("cannot follow the GIL" in message for _, message in result.warnings)
    assert is_warned == (version != "3.7") == (("spin", "gil") not in waits)


@pytest.mark.parametrize("mode", [EXACT, SAMPLED], ids=["exact", "sampled"])
def test_memory_is_charged_to_its_function(record, python, version, mode):
    result = record(
        """
        import sys

        def large(): return list(map(bytearray, [1 << 20] * 40))
        def small():
            for i, _ in enumerate(kept):
                kept[i] = b"x" * size

        size, kept = 200 - sys.getsizeof(b""), [None] * 100000
        blocks = large()
        small()
        """,
        python=python,
        options=mode,
    )
    sums = sums_by_function(result)

    assert has_about(sums["large"], "live", 40 * MIB)
    if version < "3":
        assert sums["small"]["live_bytes"] == pytest.approx(20e6, rel=0.1 if mode is EXACT else 0.5)
    else:
        assert has_about(sums["small"], "live", 20e6)
    assert ("python_old" in dict(result.warnings)) == (version < "3")
