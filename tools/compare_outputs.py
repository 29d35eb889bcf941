"""Check that two builds of plait say the same about some results, in every view, export and format.

Use it after a change that users should not see. It prints each command whose output differs.
"""

from __future__ import annotations

import argparse
import difflib
import gzip
import json
import re
import shlex
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

VIEWS = [
    "summary",
    "hotspots",
    "top-down",
    "bottom-up",
    "stacks",
    "timeline",
    "ranges",
    "events",
    "outliers",
    "threads",
    "waits",
    "tasks",
    "gil",
    "memory",
    "utilization",
    "vectors",
    "ranks",
    "callers --function '<module>'",
    "source --function '<module>'",
    "hotspots --group-by module,thread --metric wall",
    "hotspots --group-by line,range --frames user --sort total --limit 5",
    "top-down --metric wait --frames all --range-frames",
    "stacks --metric peak --time 0.2:1",
    "timeline --metric rss --group-by pid",
    "timeline --metric heap --bin 100ms",
    "ranges --group-by thread",
    "summary --filter thread=MainThread",
    "memory --metric touched --time 0.3:",
    "waits --limit 0",
    "events --sort duration_s --limit 7",
    "timeline --sort value",
]
EXPORTS = ["collapsed", "pprof", "perfetto", "chrome", "speedscope", "pstats", "sqlite", "html"]
VTUNE_KEYS = [
    *("function-only", "source-function", "class", "module-path", "source-file", "source-file-path"),
    *("process", "process-id", "thread-id", "task", "task-domain", "frame", "frame-domain", "sync-obj"),
    *("callstack", "thread,function-callstack", "thread,task", "task,function"),
]
VTUNE_FILTERS = [
    "function=*a* -filter function=*e* -filter source-function!=*i*",
    "class!=[Unknown] -filter module-path=*.py",
    "source-file=*.py -filter source-line=*1*",
    "thread=MainThread -group-by task",
    "thread!=MainThread -filter thread=*TID*",
    "process=py* -filter process-id=* -filter thread-id!=1",
    "task=*e* -filter function=*a* -group-by task",
    "task!=*a* -filter task-domain=* -filter frame=*",
    "sync-obj=*ock*",
]
VTUNE_REPORTS = [
    "summary",
    "hotspots",
    "top-down",
    "callstacks",
    "gprof-cc",
    "timeline",
    "hotspots -group-by module,thread",
    "hotspots -group-by task -call-stack-mode user-only",
    "hotspots -group-by source-line -mrte-mode managed -limit 10",
    "hotspots -filter module=libc.so.6 -time-filter 0.2:1",
    "hotspots -source-object 'function=<module>'",
    "hotspots -source-object source-file-path=*examples*",
    "hotspots -cumulative-threshold-percent 80 -sort-asc Function -column Module",
    "summary -filter function=*a* -time-filter 0.2:1",
    "top-down -group-by thread,module -inline-mode off",
    "top-down -group-by source-line -filter thread!=MainThread",
    "callstacks -group-by thread,task -call-stack-mode all",
    "hotspots -group-by task,thread -time-filter 0.3:0.9",
    "timeline -group-by function -filter sync-obj=*",
    "gprof-cc -filter module!=libc.so.6 -call-stack-mode user-plus-one",
    "timeline -report-knob group-by=thread -report-knob bin-count=7 -report-knob start=0.1",
    *(f"hotspots -group-by {key}" for key in VTUNE_KEYS),
    *(f"hotspots -filter {condition}" for condition in VTUNE_FILTERS),
]


def commands(result: str, other: str) -> Iterator[list[str]]:
    """Each writes to standard output, or else to the file `output`."""
    for form in ("text", "csv", "json"):
        yield from (["report", *shlex.split(view), result, "--format", form] for view in VIEWS)
        yield ["diff", other, result, "--format", form]
        yield ["query", result, "SELECT * FROM threads", "--format", form]
    for form in ("text", "csv"):
        yield from (["-report", *shlex.split(name), "-r", result, "-format", form] for name in VTUNE_REPORTS)
        yield ["-report", "hotspots", "-r", other, "-r", result, "-format", form]
        yield [
            "-report",
            "hotspots",
            "-r",
            other,
            "-r",
            result,
            "-format",
            form,
            "-group-by",
            "thread,module",
        ]
    yield from (["export", result, "--format", form, "-o", "output"] for form in EXPORTS)


def canonical_json(text: str) -> str:
    try:
        return json.dumps(json.loads(text), indent=1)
    except ValueError:
        return text


def content_of(data: bytes, path: Path) -> str:
    """Leaves out what is no content: spaces in JSON, SQLite's pages, and the code of the viewer."""
    if data.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(path)) as database:
            return "\n".join(database.iterdump())
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if data.lower().startswith(b"<!doctype html"):
        (data,) = re.findall(rb'id="answers">(.*?)</script>', data, re.DOTALL)
    return canonical_json(data.decode(errors="backslashreplace"))


def run(plait: Path, command: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([plait, *command], capture_output=True, cwd=folder)
        output = Path(folder, "output")
        content = content_of(output.read_bytes() if output.exists() else done.stdout, output)
    return [f"status {done.returncode}", *done.stderr.decode().splitlines(), *content.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path, help="an executable")
    parser.add_argument("after", type=Path, help="another")
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--only", default="", metavar="TEXT", help="runs only the commands that have this")
    options = parser.parse_args()

    results = [str(path.resolve()) for path in options.results]
    pairs = [(result, results[place - 1]) for place, result in enumerate(results)]
    chosen = [command for pair in pairs for command in commands(*pair) if options.only in shlex.join(command)]
    differing = 0
    for command in chosen:
        before, after = run(options.before.resolve(), command), run(options.after.resolve(), command)
        if before != after:
            differing += 1
            print("plait", shlex.join(command))
            print(*(line[:200] for line in list(difflib.unified_diff(before, after, n=1))[2:14]), sep="\n")
    print(f"{differing} of {len(chosen)} outputs differ.")
    sys.exit(differing > 0)


if __name__ == "__main__":
    main()
