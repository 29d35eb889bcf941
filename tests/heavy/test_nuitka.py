"""A program that Nuitka has compiled. The build takes about half a minute."""

import os
import shutil
import subprocess

import pytest
from support import interpreters
from support.compiled import FUNCTIONS, SOURCE, check_hot_lines, own_paths
from support.plait import PLAIT, names

pytestmark = pytest.mark.timeout(1200)
PATH = ("<module>", "main", "repeat", "digits")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nuitka")
    shutil.copy(SOURCE, folder)
    nuitka = [interpreters.with_libraries(), "-m", "nuitka", "--quiet", "--lto=no", "--static-libpython=no"]
    environment = {**os.environ, "NUITKA_CACHE_DIR": str(folder / "cache")}
    subprocess.run([*nuitka, "--unstripped", "compiled.py"], cwd=folder, env=environment, check=True)
    return folder / "compiled.bin"


def test_an_unstripped_build_has_the_authors_lines(record, program):
    result = record([program])

    check_hot_lines(result, "compiled.py")
    assert "no_lines" not in dict(result.warnings)
    assert own_paths(result, "digits") == {PATH}
    assert {tuple(names(frames)) for frames in result.stacks("function=digits", frames="python")} == {PATH}
    for frames in result.stacks("function=digits", frames="all"):
        assert names(frames)[0] == "_start" and names(frames).count("digits") == 1


def test_a_stripped_build_has_whole_stacks_and_claims_no_lines(record, program):
    stripped = program.with_name("stripped.bin")
    subprocess.run(["strip", "-o", stripped, program], check=True)

    result = record([stripped])

    assert all(result.cpu(f"function={function}") > 0 for function in FUNCTIONS)
    for frames in result.stacks("function=digits"):
        assert tuple(names(frames)[: len(PATH)]) == PATH
        assert not {"_start", "__libc_start_main"} & set(names(frames))
    rows = result.rows("hotspots", "--group-by", "line")
    assert {row["line"] for row in rows if row["function"] == "digits"} <= {0, None}
    assert "--unstripped" in dict(result.warnings)["no_lines"]
    asking = [PLAIT, "report", "source", result.path, "--function", "digits"]
    assert "--unstripped" in subprocess.run(asking, capture_output=True, encoding="utf-8").stderr


def test_a_compiled_function_that_starts_a_worker_is_unharmed(record, tmp_path):
    """Up to Python 3.10 its frame has no slots for its variables. What lies there is from other objects."""
    python = interpreters.find("3.10")
    (nuitka,) = interpreters.with_libraries().parents[1].glob("lib/python*/site-packages/nuitka")
    (tmp_path / "nuitka").symlink_to(nuitka)
    folder = tmp_path / "concurrent/futures"
    folder.mkdir(parents=True)
    unused = " = ".join(f"unused{number}" for number in range(13))
    (folder / "thread.py").write_text(f"def submit(start):\n    {unused} = w = start()\n    return w\n")
    compiling = [python, "-m", "nuitka", "--quiet", "--lto=no", "--module", f"--output-dir={folder}"]
    environment = {**os.environ, "NUITKA_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([*compiling, folder / "thread.py"], env=environment, check=True)
    program = """
        import sys, threading, work
        sys.path.insert(0, sys.argv[1])
        import thread
        with_holes = [b"x" * (300 + number % 900) for number in range(9000)][::2]
        thread.submit(threading.Thread().start)
        work.answer(type(thread.submit).__name__)
    """

    assert record(program, folder, python=python).answer == "compiled_function"
