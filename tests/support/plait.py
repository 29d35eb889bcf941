"""Runs plait as a user does, and reads its results through the JSON views."""

import functools
import json
import math
import operator
import os
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests" / "programs"
PLAIT = Path(os.environ.get("PLAIT_TEST_EXECUTABLE", ROOT / "build/release/bin/plait"))
AGENT = PLAIT.parents[1] / "lib/plait/libplait-agent.so"
PACKAGE = PLAIT.parents[1] / "python"  # has the extension module for every interpreter
SANITIZED = ROOT / "build/sanitize/bin/plait"
CLOCK_ERROR_S = 0.002  # of times that plait converts from the processor's counter


def plait(*arguments, status=0, **keywords):
    # Results are read by the build with ASan and UBSan, if there is one.
    reads = arguments[:1] in (("report",), ("export",), ("diff",), ("query",), ("-report",), ("-R",))
    executable = SANITIZED if reads and SANITIZED.exists() else PLAIT
    done = subprocess.run(
        [executable, *map(os.fspath, arguments)], capture_output=True, encoding="utf-8", **keywords
    )
    assert status is None or done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def lacking(what):
    """Skips a test for something that could be installed; in CI that is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@functools.lru_cache(maxsize=None)
def has_perf_events():
    return "ok      perf events" in plait("doctor", status=None).stdout


def require_perf_events():
    if not has_perf_events():
        pytest.skip("this kernel does not permit perf events")


def share_of(expected, samples):
    """A share, within four standard errors, and a hundredth for what lies between the parts."""
    return pytest.approx(expected, abs=4 * math.sqrt(expected * (1 - expected) / samples) + 0.01)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def names(frames):
    return [frame["function"] for frame in frames]


class Recording:
    def __init__(self, path, done=None):
        self.path, self.done = path, done

    @property
    def answer(self):
        """What the program printed last, as JSON."""
        return json.loads(self.done.stdout.splitlines()[-1])

    def report(self, view, *options):
        return json.loads(plait("report", view, self.path, "--format", "json", *options).stdout)

    def rows(self, view, *options):
        return self.report(view, *options)["rows"]

    def text(self, view, *options, **keywords):
        return plait("report", view, self.path, *options, **keywords).stdout

    @property
    def totals(self):
        return self.report("summary")["totals"]

    @property
    def all_warnings(self):
        return [(warning["code"], warning["message"]) for warning in self.report("summary")["warnings"]]

    @property
    def warnings(self):
        """All but those that other tests can cause, by loading the machine or by starting a daemon."""
        of_the_machine = {"uneven_samples", "detached_processes"}
        return [(code, message) for code, message in self.all_warnings if code not in of_the_machine]

    def selected(self, *filters):
        return self.report("summary", *(f"--filter={text}" for text in filters))["totals"]

    def cpu(self, *filters):
        return self.selected(*filters)["cpu_s"]

    def ranges(self, *options):
        return {row["name"]: row for row in self.rows("ranges", *options)}

    def events(self, *fields, options=()):
        """Each event as the value of one field, or a tuple of several."""
        return [operator.itemgetter(*fields)(row) for row in self.rows("events", *options)]

    def stacks(self, *filters, frames="mixed", options=()):
        """Each distinct stack, as its frames from the root. There is at least one."""
        rows = self.rows("stacks", "--frames", frames, *options, *(f"--filter={text}" for text in filters))
        assert rows, f"no sample matches {filters}"
        return [row["frames"] for row in rows]
