"""Checks the stacks of programs/tiny_calls.py against the calls that it can make."""

import runpy

from support.plait import PROGRAMS

TINY_CALLS = PROGRAMS / "tiny_calls.py"


def impossible_stacks(recording):
    calls = runpy.run_path(str(TINY_CALLS))["CALLS"]
    impossible, seen = [], set()
    for frames in recording.stacks("file=tiny_calls.py", "function!=Box", frames="python"):
        path = [frame["function"].split(".")[-1] for frame in frames]
        path = path[: path.index("_find_and_load")] if "_find_and_load" in path else path  # its imports
        seen.update(path)
        edges_exist = all(callee in calls.get(caller, ()) for caller, callee in zip(path, path[1:]))
        if path[0] != "<module>" or not edges_exist:
            impossible.append(path)
    assert {"callback", "endless", "__init__", "thrower"} <= seen
    return impossible
