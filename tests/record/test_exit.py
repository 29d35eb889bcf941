"""The interpreter's shutdown, which is under the marker [exit]."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import interpreters
from support.plait import names

PROGRAM = """
    import atexit, sys, work

    def save():
        work.spin(0.1)

    atexit.register(save)
    kept = [[number] for number in range(600000)]
    work.spin(0.05)
    if sys.argv[1] == "exits":
        sys.exit()
"""
IN_HANDLER = ["function=save", "function!=[unwind failed]"]


def check(result):
    for frames in result.stacks(*IN_HANDLER):
        assert "[exit]" in names(frames)[: names(frames).index("save")]
    in_program = result.stacks("module=program", "function!=save")
    assert not any("[exit]" in names(frames) for frames in in_program)


@pytest.mark.parametrize(
    "version, ending", [("2.7", "exits"), ("system", "exits"), ("3.12", "returns"), ("3.14t", "returns")]
)
def test_handlers_and_the_freeing_of_objects_are_under_exit(record, version, ending):
    result = record(PROGRAM, ending, python=interpreters.find(version), options=["--interval=1ms"])

    check(result)
    if version != "2.7":
        assert {names(frames)[0] for frames in result.stacks(*IN_HANDLER)} == {"[exit]"}
    assert ["[exit]"] in [names(frames) for frames in result.stacks("function=[exit]", frames="python")]


def test_a_stripped_interpreter_whose_exported_function_only_forwards(record):
    python = interpreters.find("3.14")
    subprocess.run(["strip", shutil.copy(python, "python")], check=True)
    environment = {**os.environ, "PYTHONHOME": str(python.parents[1])}

    check(record(PROGRAM, "returns", python=Path("python").absolute(), env=environment))
