"""Python code that Cython or mypyc has compiled. Nuitka is in tests/heavy."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.compiled import FUNCTIONS, SOURCE, check_hot_lines, own_paths
from support.plait import PROGRAMS

RUN = "import compiled; compiled.main()"


def files_of(result, function):
    rows = result.rows("source", "--function", function)
    return {Path(row["file"]).name for row in rows}


def test_cython_shows_the_authors_lines_while_they_are_those_that_it_compiled(record):
    parallel = """
from cython.parallel import prange
cdef extern from "spin.h" nogil:
    void spin(double)
def spread():
    cdef int i
    for i in prange(1, nogil=True, num_threads=1):
        spin(0.2)  # in parallel, café
"""
    source = Path("compiled.pyx")
    source.write_text(SOURCE.read_text() + parallel, encoding="utf-8")
    environment = {**os.environ, "CFLAGS": f"-g -O1 -fopenmp -I{PROGRAMS}", "LDFLAGS": "-fopenmp"}
    cythonize = [sys.executable, "-m", "Cython.Build.Cythonize", "-q", "-i", "-3", source]
    subprocess.run(cythonize, env=environment, check=True)

    result = record(RUN + "; compiled.spread()")

    check_hot_lines(result, "compiled.pyx")
    assert own_paths(result, "digits") == {("<module>", "main", "repeat", "digits")}
    rows = result.rows("source", "--file", "compiled.pyx")
    (in_parallel,) = [row["total"] for row in rows if "in parallel" in row["text"]]
    assert in_parallel > 0.8 * result.cpu("function=spin") > 0

    source.write_text("# One line more.\n" + source.read_text(encoding="utf-8"), encoding="utf-8")
    files = files_of(record("import compiled; compiled.repeat(compiled.digits)"), "digits")
    assert "compiled.c" in files and "compiled.pyx" not in files


def test_mypyc_shows_the_authors_names_and_with_its_build_folder_their_lines(record):
    shutil.copy(SOURCE, ".")
    environment = {**os.environ, "MYPYC_OPT_LEVEL": "1"}
    subprocess.run([sys.executable, "-m", "mypyc", "compiled.py"], env=environment, check=True)

    result = record(RUN)

    check_hot_lines(result, "compiled.py")
    assert own_paths(result, "digits") == {("<module>", "main", "repeat", "digits")}

    shutil.rmtree("build")
    result = record(RUN)
    assert all(result.cpu(f"function={function}") > 0 for function in FUNCTIONS[:2])
