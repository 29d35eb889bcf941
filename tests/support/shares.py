"""Compares the shares that plait gives the parts of drawn loops with those by the thread's own clock."""

import math
import os
import subprocess
import sys
from contextlib import ExitStack

from support.attaching import INJECTED, READ_ONLY, record_from_gate, started
from support.plait import PLAIT, PROGRAMS, Recording, require_perf_events

WAYS = ["perf events", "ticks", "beside busy processes", "injected"]
WAYS += ["read-only", "read-only without perf events", "read-only beside busy processes"]


def without_perf_events(build):
    """The start of a command."""
    return [build.program("without_calls.c", "-DONLY_PERF_EVENTS", name="without_perf_events")]


def launch(command, before=()):
    recording = [*before, PLAIT, "record", "-q", "--force", "-o", "loops.plait", "--", *command]
    return Recording("loops.plait", subprocess.run(recording, capture_output=True, text=True, check=True))


def record_loops(build, way, seeds, cpu_seconds):
    command = [sys.executable, PROGRAMS / "drawn_loops.py", str(cpu_seconds), *map(str, seeds)]
    if way == "ticks":
        return launch(command, without_perf_events(build))
    if way == "read-only without perf events":
        return record_from_gate(command, READ_ONLY, before=without_perf_events(build))
    require_perf_events()
    with ExitStack() as rivals:
        for _ in os.sched_getaffinity(0) if way.endswith("beside busy processes") else ():
            rivals.enter_context(started(["sh", "-c", "while :; do :; done"]))
        if way.startswith(("read-only", "injected")):
            return record_from_gate(command, INJECTED if way == "injected" else READ_ONLY)
        return launch(command)


def standard_errors(result):
    """By how many standard errors each part's share of its loop is off."""
    report = result.report("hotspots", "--frames", "python", "--filter", "function=loop*_part*")
    sampled = {row["function"]: row["total"] for row in report["rows"]}
    interval = result.totals["interval_s"]
    errors = {}
    for parts in result.answer:
        true_total, sampled_total = sum(parts.values()), sum(sampled.get(name, 0) for name in parts)
        for name, seconds in parts.items():
            share = seconds / true_total
            standard_error = math.sqrt(share * (1 - share) / (true_total / interval))
            errors[name] = (sampled.get(name, 0) / sampled_total - share) / standard_error
    return errors


def unfair(errors):
    return {name: round(error, 1) for name, error in errors.items() if abs(error) > 4}
