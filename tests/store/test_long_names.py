"""Names past the limits of docs/limits.md are cut, and say so."""

import pytest

pytestmark = pytest.mark.usefixtures("package")


def test_functions_and_threads(record, build, tmp_path):
    source = tmp_path / "long.c"
    body = "(void) { for (volatile int i = 0; i < 100000000; i++); }"
    source.write_text(f"void {'w' * 60_000}{body}\nvoid {'c' * 70_000}{body}")
    result = record(
        """
        import ctypes, sys, threading, work
        def run(): work.spin(0.05)
        run.__code__ = run.__code__.replace(co_name="p" * 2000, **{
            key: "p" * 2000 for key in ["co_qualname"] if hasattr(run.__code__, key)})
        for name in "é" * 100, "t" * 127:
            thread = threading.Thread(target=run, name=name)
            thread.start(), thread.join()
        library = ctypes.CDLL(sys.argv[1])
        library["w" * 60_000](), library["c" * 70_000]()
        """,
        build.library(str(source), name="liblong.so"),
    )
    functions = {row["function"] for row in result.rows("hotspots")}

    assert {"p" * 1024 + "...", "w" * 60_000, "c" * 65_532 + "..."} <= functions
    assert {"é" * 62 + "...", "t" * 127} <= {row["thread"] for row in result.rows("threads")}


def test_the_path_of_a_wait_is_whole_if_the_file_is_still_open(record, tmp_path):
    result = record("""
        import os, subprocess, time
        os.mkdir("d" * 200)
        for name in "kept", "closed":
            path = os.path.join("d" * 200, name)
            os.mkfifo(path)
            pipe = os.open(path, os.O_RDWR)
            if name == "closed": os.kill(os.getppid(), 19)
            subprocess.Popen(["sh", "-c", "sleep 0.05; echo"], stdout=pipe)
            os.read(pipe, 1)
            if name == "closed": os.close(pipe), os.kill(os.getppid(), 18)
            time.sleep(0.5)
    """)
    objects = " ".join(row["object"] for row in result.rows("waits"))
    assert f"{tmp_path}/{'d' * 200}/kept" in objects and "ddd..." in objects
