"""Compares a plain and a profiled copy of a workload that take turns on one CPU.

A shared machine's speed drifts by far more than a profiler costs. Slices of 20 ms are short enough
for the drift to hit both copies alike.
"""

from __future__ import annotations

import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

SCRIPTS = {"": "workloads.py", "pyperformance": "suite_workload.py"}


class Copy:
    """A running workload. `prefix` precedes the interpreter or begins with it. "{result}" is filled in.

    A `prefix` with "{pid}" is a command of its own, which attaches.
    """

    def __init__(self, workload: str, prefix: Sequence[str], folder: Path) -> None:
        folder.mkdir()
        self.result, self.log = folder / "result", folder / "log"
        pipes = [folder / "requests", folder / "replies"]
        for pipe in pipes:
            os.mkfifo(pipe)
        self.requests, self.replies = (os.open(pipe, os.O_RDWR) for pipe in pipes)
        family, _, name = workload.rpartition(":")
        attaches = "{pid}" in prefix
        command = [] if attaches else [word.format(result=self.result) for word in prefix]
        interpreter = [] if command[:1] == [sys.executable] else [sys.executable]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *interpreter, Path(__file__).with_name(SCRIPTS[family]), name, *pipes],
                stdout=log,
                stderr=log,
                env={**os.environ, "PYTHONHASHSEED": "0"},
            )
            self.profiler = self.process
            if attaches:
                self.run_slice()
                command = [word.format(result=self.result, pid=self.process.pid) for word in prefix]
                self.profiler = subprocess.Popen(command, stdout=log, stderr=log)
        if "--duration" in prefix and self.profiler.wait():
            raise ChildProcessError(self.log.read_text().strip())

    def run_slice(self) -> float:
        os.write(self.requests, b".")
        while not select.select([self.replies], [], [], 1)[0]:
            if self.process.poll() is not None:
                raise ChildProcessError(self.log.read_text().strip())
        return float(os.read(self.replies, 64))

    def own_cpu(self) -> float:
        """Of the profiler's processes."""
        if self.profiler.poll() is not None:
            return 0
        pid = self.profiler.pid
        helpers = (
            "" if self.profiler is self.process else Path(f"/proc/{pid}/task/{pid}/children").read_text()
        )
        return sum(time.clock_gettime(~int(its) << 3 | 2) for its in [str(pid), *helpers.split()])

    def close(self) -> None:
        os.close(self.requests)
        self.process.wait()
        self.profiler.wait()
        os.close(self.replies)


class Comparison(NamedTuple):
    slowdown: float
    profiler_cores: float  # the profiler's own CPU time for each second that the workload ran


def compare(workload: str, prefix: Sequence[str], slices: int, warm_up: int = 25) -> Comparison:
    with tempfile.TemporaryDirectory() as folder, closing(Copy(workload, [], Path(folder, "plain"))) as plain:
        profiled = Copy(workload, prefix, Path(folder, "profiled"))
        with closing(profiled):
            for _ in range(warm_up):  # until the profiler has read its symbols
                plain.run_slice()
                profiled.run_slice()
            seconds = {plain: 0.0, profiled: 0.0}
            cpu_before = profiled.own_cpu()
            for turn in range(slices):
                for copy in [plain, profiled][:: 1 if turn % 2 else -1]:
                    seconds[copy] += copy.run_slice()
            return Comparison(
                seconds[profiled] / seconds[plain], (profiled.own_cpu() - cpu_before) / seconds[profiled]
            )
