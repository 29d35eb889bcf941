"""A result of each format, which every later build must open whole. Its JSON has what it held."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.plait import ROOT, Recording, plait

FORMATS = ROOT / "tests/formats"


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*.plait")), ids=lambda path: path.stem)
def test_it_opens_whole(path):
    result, expected = (
        Recording(Path(shutil.copy(path, "."))),
        json.loads(path.with_suffix(".json").read_text()),
    )

    assert expected.pop("totals").items() <= result.totals.items() and result.warnings == []
    for view, rows in expected.items():
        found = result.rows(view)
        assert all(any(row.items() <= its.items() for its in found) for row in rows), view
    assert "def culprit():" in result.text("source", "--function=culprit")
    for kind in "html", "collapsed", "pprof", "perfetto", "chrome", "speedscope", "sqlite", "pstats":
        plait("export", result.path, "--format", kind, "-o", kind)
    plait("merge", "-o", "merged.plait", result.path)
    assert Recording(Path("merged.plait")).totals["cpu_s"] == result.totals["cpu_s"]


def test_the_present_format_is_among_them(record):
    with closing(sqlite3.connect(record(["true"]).path)) as result:
        assert (FORMATS / f"{result.execute('PRAGMA user_version').fetchone()[0]}.plait").exists()
