"""Code without symbols: the Python names of an extension's entry points, and names for the rest."""

import json
import os
import re
import subprocess
import sys

import pytest
from support.plait import PROGRAMS, Recording, names, plait

WITH_HELPERS = """
    import extension
    extension.with_helpers(0.1)
    extension.with_one_helper(0.1)
"""


def compile_extension(*flags, python=sys.executable):
    ask = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = subprocess.check_output([python, "-c", ask], text=True).strip()
    command = ["cc", "-O1", "-s", "-shared", "-fPIC", f"-I{headers}", *flags, PROGRAMS / "extension.c"]
    subprocess.run([*command, "-o", "extension.so"], check=True)


def own_times(result, module="extension"):
    rows = result.rows("hotspots")
    return {
        row["function"]: row["self"]
        for row in rows
        if row["kind"] == "native" and row["module"].startswith(module) and row["self"]
    }


def without_addresses(functions):
    return sorted(re.sub(r"0x[0-9a-f]+", "0x", function) for function in functions)


def test_entry_points_have_the_names_in_their_tables(record, python):
    compile_extension(python=python)
    result = record(
        """
        import extension
        extension.alone(0.1)
        extension.other_name(0.1)
        extension.Static().method(0.1)
        extension.Static()[0.1]
        extension.Heap().method(0.1)
        extension.Heap() + 0.1
        extension.Heap() @ 0.1
        """,
        python=python,
    )

    assert {name for name in own_times(result) if "0x" not in name} - {"PyInit_extension"} == {
        "<import>",
        "alone",
        "one_name or other_name",
        "Static.method",
        "Static.__getitem__",
        "Heap.method",
        "Heap.__add__",
        "Heap.__matmul__",
    }


def test_other_code_is_named_after_its_caller_and_stays_apart_also_in_a_merge(record, tmp_path):
    compile_extension()
    result = record(WITH_HELPERS)
    plait("merge", result.path, record(WITH_HELPERS).path, "-o", "merged.plait")

    for recording, runs in [(result, 1), (Recording(tmp_path / "merged.plait"), 2)]:
        times = {name: time for name, time in own_times(recording).items() if time > 0.02 * runs}
        assert without_addresses(times) == [
            "<import>",
            "[0x under with_helpers]",
            "[0x under with_helpers]",
            "[0x under with_one_helper]",
            "with_helpers",
        ]
        assert len(set(re.findall(r"0x\w+", " ".join(times)))) == 2
    for path in map(names, result.stacks("function=[* under with_one_helper]")):
        assert "with_one_helper" in path and "with_helpers" not in path


def test_a_callers_long_name_is_cut(record, build, tmp_path):
    caller, source = "c" * 1000, tmp_path / "long_caller.c"
    source.write_text(f"""
        #include "{PROGRAMS}/spin.h"
        __attribute__((noinline)) static void helper(void) {{ spin(0.1); }}
        void {caller}(void) {{ helper(); }}
    """)
    library = build.library(str(source), "-s", name="liblong_caller.so")
    result = record(f"import sys, work; work.load(sys.argv[1]).{caller}()", library)

    assert f"[0x under {caller[:252]}...]" in without_addresses(own_times(result, "liblong_caller"))


def test_a_diff_pairs_nameless_code_whose_addresses_have_moved(record):
    compile_extension()
    base = record(WITH_HELPERS)
    compile_extension("-falign-functions=4096")
    new = record(WITH_HELPERS)
    rows = json.loads(plait("diff", base.path, new.path, "--format=json", "--limit=0").stdout)["rows"]
    functions = {row["function"]: row for row in rows if row["by"] == "function"}

    assert not {name for name in own_times(base) if "under with" in name} & set(own_times(new))
    for caller in ("with_helpers", "with_one_helper"):
        row = functions[f"[unnamed code under {caller}]"]
        for side, result in [("base", base), ("new", new)]:
            times = [time for name, time in own_times(result).items() if name.endswith(f"under {caller}]")]
            assert row[f"{side}_self"] == pytest.approx(sum(times), abs=1e-6) and sum(times) > 0


def test_cythons_functions_have_their_names(record, script):
    script(
        """
        cdef extern from "spin.h":
            void spin(double)

        ctypedef fused number:
            int
            double

        def plain(): spin(0.1)
        def fused(number seconds): spin(seconds)

        cdef class Solver:
            def run(self): spin(0.1)

        class First:
            def __init__(self): spin(0.1)

        class Second:
            def __init__(self): spin(0.11)
        """,
        "solver.pyx",
    )
    environment = {**os.environ, "CFLAGS": f"-O0 -g0 -I{PROGRAMS}", "LDFLAGS": "-s"}
    cythonize = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "-3", "solver.pyx"]
    subprocess.run(cythonize, env=environment, check=True)
    result = record("from solver import *; plain(); fused(0.1); Solver().run(); First(); Second()")
    times = own_times(result, "solver")

    # Without optimisation each body is a function of its own, under the wrapper that the table lists.
    assert without_addresses(name for name in times if times[name] > 0.02) == [
        "[0x under Solver.run]",
        "[0x under __init__ at 0x]",
        "[0x under __init__ at 0x]",
        "[0x under fused]",
        "[0x under plain]",
    ]


def test_pandas_own_extensions_have_names(record):
    result = record("""
        import work
        from pandas._libs import lib
        import numpy as np

        values = np.arange(100_000).astype(float).astype(object)
        end = work.thread_time() + 0.3
        while work.thread_time() < end:
            lib.maybe_convert_objects(values)
    """)

    assert result.cpu("function=maybe_convert_objects") > 0.15
    for path in map(names, result.stacks("function=maybe_convert_objects")):
        assert not [name for name in path if "+0x" in name]
