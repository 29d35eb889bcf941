"""`plait query` writes its rows as they come."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from support.plait import PLAIT, ROOT, plait

RESULT = ROOT / "tests/formats/1.plait"
COUNTING = "with recursive n(i) as (select 1 union all select i + 1 from n) "


def peak_kib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


@pytest.mark.parametrize("kind", ["text", "csv", "json"])
def test_rows_without_end_take_no_more_memory(kind):
    sql = COUNTING + "select i, printf('%0100d', i) from n"
    with subprocess.Popen(
        [PLAIT, "query", RESULT, sql, f"--format={kind}"], stdout=subprocess.PIPE
    ) as process:
        try:
            assert len(process.stdout.read(1 << 20)) == 1 << 20
            early_kib = peak_kib(process.pid)
            assert len(process.stdout.read(10 << 20)) == 10 << 20
            assert peak_kib(process.pid) - early_kib < 2048
        finally:
            process.kill()


@pytest.mark.parametrize("count", [0, 1000, 1001, 2500])
def test_every_row_comes_once(count):
    def ask(kind):
        return plait("query", RESULT, f"{COUNTING} select i from n limit {count}", f"--format={kind}").stdout

    numbers = list(range(1, count + 1))
    assert [row["i"] for row in json.loads(ask("json"))["rows"]] == numbers
    assert [int(row["i"]) for row in csv.DictReader(ask("csv").splitlines())] == numbers
    assert [int(word) for word in ask("text").split() if word.isdigit()] == numbers


def test_a_late_failure_is_the_querys_and_leaves_no_file():
    sql = COUNTING + "select json(iif(i < 5000, '1', 'broken')) from n"
    assert plait("query", RESULT, sql, "-o", "rows", status=1).stderr.startswith("plait: the query failed")
    assert list(Path().iterdir()) == []
