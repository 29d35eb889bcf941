"""Times plait.nvtx against NVIDIA's package, in one process and by turns."""

from __future__ import annotations

import cProfile
import statistics
import sys
import time
import timeit
from typing import Any

import nvtx
import plait.nvtx

FORMS = {
    "with annotate": 'with nvtx.annotate("x"): pass',
    "with 5 arguments": 'with nvtx.annotate("x", color="red", domain="d", category="c", payload=1): pass',
    "push and pop": 'nvtx.push_range("x"); nvtx.pop_range()',
    "mark": 'nvtx.mark("x")',
}
CALLS, TURNS = 5000, 101


def print_form(name: str, statement: str) -> None:
    timers = [
        timeit.Timer(code, globals={"nvtx": module})
        for code, module in (("pass", None), (statement, plait.nvtx), (statement, nvtx))
    ]
    turns = [[timer.timeit(CALLS) / CALLS * 1e9 for timer in timers] for _ in range(TURNS)]
    loop, ours, theirs = map(statistics.median, zip(*turns))
    ratio = statistics.median((its - loop) / (others - loop) for _, its, others in turns)
    print(f"  {name:24}{ours - loop:5.0f} ns, NVIDIA's {theirs - loop:5.0f} ns: {ratio:.2f}")


def fibonacci(n: int) -> int:
    return fibonacci(n - 1) + fibonacci(n - 2) if n > 1 else n


def seconds_under(profile: Any) -> float:
    if profile:
        profile.enable()
    start = time.perf_counter()
    fibonacci(20)
    seconds = time.perf_counter() - start
    if profile:
        profile.disable()
    return seconds


def print_profiles() -> None:
    profiles = {
        "plait.nvtx.Profile": plait.nvtx.Profile(),
        "cProfile": cProfile.Profile(),
        "NVIDIA's Profile": nvtx.Profile(),
    }
    turns = [[seconds_under(profile) for profile in (None, *profiles.values())] for _ in range(31)]
    for place, name in enumerate(profiles, 1):
        ratio = statistics.median(turn[place] / turn[0] for turn in turns)
        print(f"  {name:24}{ratio:5.1f} times the time of plain calls")


if __name__ == "__main__":
    for form in FORMS.items():
        print_form(*form)
    if sys.argv[1:] == ["recorded"]:
        print_profiles()
