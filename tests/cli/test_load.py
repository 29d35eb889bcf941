"""`plait.load()`."""

import json
import subprocess
import sys

import pytest

READER = """
    import pandas, plait, sys, warnings, work

    with warnings.catch_warnings(record=True) as heard:
        result = plait.load(sys.argv[1])
    table = pandas.DataFrame(result.report("hotspots", filter=["function=one", "function=two"]))
    failures = []
    for call in [
        lambda: result.report("hotspot"),
        lambda: result.report("hotspots", format="csv"),
        lambda: result.report("memory"),
        lambda: plait.load("missing.plait"),
        lambda: plait.load(__file__),
    ]:
        try:
            call()
        except Exception as error:
            failures.append([type(error).__name__, str(error)])
    totals = dict(zip(table["function"], table["total"]))
    totals["by SQL"] = result.query("select sum(cpu_s) s from samples", filter="function=one")[0]["s"]
    work.answer([totals, result.totals["cpu_s"], [str(its.message) for its in heard], failures])
"""


def test_rows_for_pandas_warnings_and_errors(record, script, package):
    result = record("""
        import work
        from plait import nvtx
        def one(): work.spin(0.1)
        def two(): work.spin(0.1)
        def three(): work.spin(0.05)
        one(), two(), three(), nvtx.pop_range()
    """)
    printed = subprocess.check_output([sys.executable, script(READER, "reader.py"), result.path])
    totals, cpu, heard, failures = json.loads(printed)

    assert totals["one"] == pytest.approx(result.cpu("function=one")) and "three" not in totals
    assert totals["by SQL"] == pytest.approx(totals["one"]) and cpu == result.totals["cpu_s"]
    assert heard == [f"{result.path.name}: {message}" for _, message in result.warnings] != []
    kinds = ["ValueError", "ValueError", "RuntimeError", "FileNotFoundError", "RuntimeError"]
    assert [kind for kind, _ in failures] == kinds
    assert "'hotspots'" in failures[0][1] and "-a memory" in failures[2][1]
