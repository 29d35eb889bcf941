"""`suite_workload.py NAME REQUESTS REPLIES` runs the first benchmark in one of pyperformance's scripts.

Each request gets about 20 ms of its loops, or one loop, and the reply is the seconds of a loop.
"""

from __future__ import annotations

import asyncio
import functools
import os
import runpy
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

import pyperf
from suite import FOLDER
from workloads import answer_requests

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # comes with pyperformance

SLICE_SECONDS = 0.02


def serve(seconds_of_loops: Callable[[int], float]) -> NoReturn:
    @functools.cache  # in the first turn, since two copies at once may need the same port
    def count_loops() -> int:
        loops, start = 1, time.perf_counter()
        while seconds_of_loops(loops) and time.perf_counter() - start < SLICE_SECONDS / 2:
            loops, start = 2 * loops, time.perf_counter()
        return loops

    answer_requests(lambda: seconds_of_loops(count_loops()) / count_loops(), requests, replies)
    sys.exit()


def serve_calls(call: Callable[[], object]) -> NoReturn:
    def seconds_of_loops(loops: int) -> float:
        start = time.perf_counter()
        for _ in range(loops):
            call()
        return time.perf_counter() - start

    serve(seconds_of_loops)


class Runner(pyperf.Runner):  # type: ignore[misc]
    def bench_time_func(self, _name: str, function: Any, *arguments: object, **_: object) -> NoReturn:
        serve(lambda loops: function(loops, *arguments))

    def bench_func(self, _name: str, function: Any, *arguments: object, **_: object) -> NoReturn:
        serve_calls(lambda: function(*arguments))

    def bench_async_func(self, _name: str, function: Any, *arguments: object, **_: object) -> NoReturn:
        serve_calls(lambda: asyncio.run(function(*arguments)))


if __name__ == "__main__":
    name, requests, replies = sys.argv[1:]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    pyperf.Runner = Runner
    folder = FOLDER / f"bm_{name}"
    settings = tomllib.loads((folder / "pyproject.toml").read_text())["tool"]["pyperformance"]
    sys.argv[1:] = settings.get("extra_opts", [])
    sys.path[0] = str(folder)
    runpy.run_path(str(folder / "run_benchmark.py"), run_name="__main__")
