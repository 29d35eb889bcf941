"""Text on a terminal, and users' text in every format."""

import contextlib
import csv
import io
import os
import pty
import re
import subprocess
import sys
import textwrap
import unicodedata
from pathlib import Path

import pytest
from support.plait import PLAIT, PROGRAMS, lacking, names, plait

NAMES = ["café", "функция", "𠜎𠜎" * 30, "=cmd|' /C calc'!A0", 'a;b,"c"', "\x1b[31mred\nline"]
FOLDER = b"odd \xff;\n"
ODD = f"""
    import os, work
    os.mkdir({FOLDER!r})
    path = os.fsdecode(os.path.abspath({FOLDER!r} + b"/m.py"))
    source = "def f():\\n\\twork.spin(0.08)  # \\x1b]0;title\\x07\\n"
    with open(path, "w") as file:
        file.write(source)
    for name in {NAMES!r}:
        exec(compile(source, path, "exec"))
        fields = [field for field in ("co_name", "co_qualname") if hasattr(f.__code__, field)]
        exec(f.__code__.replace(**dict.fromkeys(fields, name)))
"""
VIEWS = [
    ["summary"],
    ["hotspots"],
    ["top-down"],
    ["bottom-up"],
    ["stacks"],
    ["ranks"],
    ["timeline"],
    ["timeline", "--group-by", "function"],
]
VIEWS += [["callers", "--function", "spin"], ["source", "--file", "m.py"]]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    environment = {**os.environ, "PYTHONPATH": str(PROGRAMS)}
    plait("record", "-q", sys.executable, "-Bc", textwrap.dedent(ODD), cwd=folder, env=environment)
    return folder


def test_odd_names_and_paths_stay_apart_in_json(record, python, tmp_path):
    rows = [row for row in record(ODD, python=python).rows("hotspots") if row["module"] == "m"]

    assert set(names(rows)) >= set(NAMES)
    assert {row["file"] for row in rows} == {f"{tmp_path}/odd \\xff;\n/m.py"}


def test_csv_parses_and_holds_no_formula(record):
    result = record(ODD)
    functions = {
        row["function"] for row in csv.DictReader(io.StringIO(result.text("hotspots", "--format", "csv")))
    }

    assert {"café", "'" + NAMES[3], NAMES[4], "\\x1b[31mred\nline"} <= functions


@pytest.mark.parametrize(
    "line",
    [
        "diff odd odd --limit=0 --by=function,tree",
        "query odd SQL",
        *(f"-r odd -report {name}" for name in ["top-down", "callstacks", "gprof-cc"]),
        "-r odd -report hotspots -source-object source-file=m.py",
    ],
)
def test_other_commands_keep_text_as_text(odd, line):
    words = [
        {"odd": odd, "SQL": "select distinct function, file from stacks"}.get(word, word)
        for word in line.split()
    ]
    text = plait(*words).stdout
    commas = ["-csv-delimiter=comma"] if line.startswith("-") else []
    cells = [
        cell for row in csv.reader(io.StringIO(plait(*words, "--format=csv", *commas).stdout)) for cell in row
    ]

    assert "\\x1b" in text and not [
        c for c in text + "".join(cells) if unicodedata.category(c) == "Cc" and c not in "\n\t"
    ]
    assert not [cell for cell in cells if re.match(r" *[=+@]|-\D", cell)]
    assert "source" in line or any(NAMES[3] in cell for cell in cells)


def test_collapsed_stacks_add_up_and_make_a_flame_graph(record, tmp_path):
    result = record(ODD)
    plait("export", result.path, "--format", "collapsed", "-o", "out.folded")
    lines = [
        line.rsplit(" ", 1) for line in (tmp_path / "out.folded").read_text(encoding="utf-8").splitlines()
    ]

    assert sum(int(value) for _, value in lines) == pytest.approx(result.totals["cpu_s"] * 1e6)
    assert len({stack for stack, _ in lines}) == len(lines)
    assert '<module> (program);a\\x3bb,"c" (m);spin (work)' in dict(lines)
    flamegraph = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
    if not flamegraph.exists():
        lacking("flamegraph.pl")
    drawn = subprocess.run(["perl", flamegraph, "out.folded"], capture_output=True, check=True)
    assert b"spin (work)" in drawn.stdout and b"Ignored" not in drawn.stderr


def width(line):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


@pytest.mark.parametrize("columns", [50, 80])
def test_text_fits_the_terminal_and_cannot_steer_it(record, columns):
    result = record(ODD)
    for view in VIEWS:
        text = result.text(*view, env={**os.environ, "COLUMNS": str(columns)})
        assert not re.search("[\x00-\x09\x0b-\x1f]", text)
        assert all(width(line) <= columns for line in text.splitlines() if "plait report" not in line), text


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [PLAIT, *arguments], stdout=theirs, env={**os.environ, "TERM": "xterm", **variables}
    ):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):
            while piece := os.read(ours, 4096):
                output += piece
    os.close(ours)
    return output


def test_colour_only_on_a_terminal_that_wants_it(record):
    result = record("import work; work.spin(0.1)")

    assert b"\x1b[" in on_a_terminal("report", "hotspots", result.path)
    assert b"\x1b" not in on_a_terminal("report", "hotspots", result.path, NO_COLOR="1")
    assert b"\x1b" not in on_a_terminal("report", "hotspots", result.path, "--format", "json")


@pytest.mark.parametrize(
    "start, end, encoding",
    [
        ("", "\r\n", "utf-8-sig"),
        ("", "\r", "utf-8"),
        ("# coding: latin-1", "\n", "latin-1"),
        ("\f", "\n", "utf-8"),
    ],
)
def test_source_lines_are_pythons_whatever_the_encoding(record, script, start, end, encoding):
    lines = [start, "def hot():", "    for i in range(5000000): pass  # é", "hot()"]
    script("", "encoded.py").write_bytes(end.join(lines).encode(encoding))
    rows = record("import encoded").rows("source", "--file", "encoded.py")

    assert [row["text"] for row in rows] == lines
    assert max(rows, key=lambda row: row["self"])["line"] == 3
