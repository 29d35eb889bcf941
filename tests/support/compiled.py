"""Checks the profile of tests/programs/compiled.py, whichever compiler has built it."""

from support.plait import PROGRAMS

SOURCE = PROGRAMS / "compiled.py"
FUNCTIONS = ["digits", "Grid.relax", "Grid.cells"]


def check_hot_lines(result, file):
    for function in FUNCTIONS:
        rows = result.rows("source", "--file", file, "--function", function)
        (hot,) = [row for row in rows if row["text"].endswith(f"# hot in {function}")]
        assert hot["total"] > 0.8 * result.cpu(f"function={function}") > 0, rows
    titles = [row["title"] for row in result.rows("summary") if row["code"] == "lines"]
    your_files = {title.split(" is at ")[1].split(":")[0] for title in titles}
    assert your_files - {"program.py", "spin.h"} == {file}


def own_paths(result, function):
    """The user's functions in each stack of `function`, from the root and down to it."""
    paths = set()
    for frames in result.stacks(f"function={function}", frames="user"):
        path = [frame["function"] for frame in frames]
        paths.add(tuple(path[: path.index(function) + 1]))
    return paths
