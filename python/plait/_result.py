"""Reads a result, through `plait report` and `plait query`."""

from __future__ import annotations

import json
import os
import subprocess
import warnings
from pathlib import Path
from typing import Any

from plait.__main__ import find_executable
from plait._arguments import as_arguments

_WRONG_CALL = 2  # plait's exit status for a usage error


class Result:
    """What `plait.load()` gives. `totals` and `warnings` are those of the whole result's JSON."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.path.stat()  # for FileNotFoundError
        summary = _ask(["report", "--limit=1", "--", "hotspots", self.path])
        self.totals: dict[str, Any] = summary["totals"]
        self.warnings: list[dict[str, str]] = summary["warnings"]

    def __repr__(self) -> str:
        return f"plait.load({str(self.path)!r})"

    def report(self, view: str = "summary", **options: object) -> list[dict[str, Any]]:
        """A view's rows, ready for `pandas.DataFrame`. `options` are those of `plait report`."""
        return _rows("report", options, view, self.path)

    def query(self, sql: str, **options: object) -> list[dict[str, Any]]:
        """The rows of one SELECT. `options` are those of `plait query`."""
        return _rows("query", options, self.path, sql)


def _ask(words: list[str | Path]) -> Any:
    command = [find_executable(), words[0], "--format=json", *words[1:]]
    done = subprocess.run(list(map(str, command)), capture_output=True)
    if done.returncode:
        failure = ValueError if done.returncode == _WRONG_CALL else RuntimeError
        raise failure(os.fsdecode(done.stderr).strip() or "plait: the answer was cut off")
    return json.loads(done.stdout)


def _rows(command: str, options: dict[str, object], *operands: str | Path) -> list[dict[str, Any]]:
    if taken := {"format", "output"} & set(options):
        raise ValueError(f"plait: {command}() returns the rows, and takes no {min(taken)}")
    rows: list[dict[str, Any]] = _ask([command, *as_arguments(options), "--", *operands])["rows"]
    return rows


def load(path: str | os.PathLike[str]) -> Result:
    """Opens a `.plait` file. Each of its warnings becomes a RuntimeWarning."""
    result = Result(path)
    for warning in result.warnings:
        warnings.warn(f"{result.path.name}: {warning['message']}", RuntimeWarning, stacklevel=2)
    return result
