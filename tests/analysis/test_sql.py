"""`plait query`, and the same tables as an export."""

import csv
import io
import json
import re
import sqlite3
from contextlib import closing

import pytest
from support.plait import ROOT, plait

NAME = '=a,"b"\n\x1b[31m'
PROGRAM = f"""
    import threading, time, work
    from plait import nvtx

    def step(): work.spin(0.05)
    def nap(): time.sleep(0.05)
    def hoard(): return bytes(20_000_000)

    thread = threading.Thread(target=step, name="helper")
    thread.start()
    for number in range(3):
        with nvtx.annotate("step", domain="train", payload=number, color="red"):
            step()
    nvtx.end_range(nvtx.start_range({NAME!r}, payload=0.5))
    nvtx.mark("here", payload=[1, 2])
    nap(), hoard()
    kept = hoard()
"""


@pytest.fixture
def result(record, package):
    return record(PROGRAM, options=["-a", "all"])


def query(result, sql, *options):
    rows = json.loads(plait("query", result.path, sql, "--format=json", *options).stdout)["rows"]
    return [tuple(row.values()) for row in rows]


@pytest.mark.parametrize("way", ["query", "export"])
def test_sums_are_those_of_report(result, way):
    def ask(sql, *options):
        if way == "query":
            return query(result, sql, *options)
        plait("export", result.path, "--format=sqlite", "-o", "tables.sqlite", *options)
        with closing(sqlite3.connect("tables.sqlite")) as database:
            return database.execute(sql).fetchall()

    def about(*values):
        return [pytest.approx(values, abs=2e-6)]

    totals, step = result.totals, result.ranges()["step"]
    assert ask("select sum(cpu_s), sum(is_sample) from samples") == about(totals["cpu_s"], totals["samples"])
    assert ask("select sum(wait_s) from waits") == about(totals["wait_s"])
    assert ask("select function, count from waits where wait_kind = 'sleep'") == [("nap", 1)]
    sums = [f"{name}_bytes" for name in ("allocated", "peak", "live")]
    assert ask(f"select sum({'), sum('.join(sums)}) from allocations") == [
        tuple(totals[name] for name in sums)
    ]
    under = "select sum(cpu_s) from samples where stack in (select stack from stacks where function = 'step')"
    assert ask(under) == about(result.cpu("function=step"))
    assert ask(under, "--filter=thread=helper") == about(result.cpu("function=step", "thread=helper"))
    assert ask("select sum(cpu_s) from samples where range = 'step'") == about(step["cpu_s"])
    assert ask("select sum(duration_s), sum(payload) from ranges where name = 'step'") == about(
        step["total_s"], 3
    )
    assert ask("select count(*) from threads where thread = 'helper'") == [(1,)]

    pid = result.events("pid")[0]
    assert ask("""select eventType, value, domainId, count(*), sum(doubleValue), jsonText, globalTid >> 24
                  from NVTX_EVENTS join StringIds on id = textId group by 1""") == [
        (34, "here", 0, 1, None, "[1, 2]", pid),
        (59, "step", 1, 3, None, None, pid),
        (60, NAME, 0, 1, 0.5, None, pid),
        (75, "train", 1, 1, None, None, pid),
    ]
    assert ask("select sum(end - start) / 1e9 from NVTX_EVENTS where text = 'step'") == about(step["total_s"])


def test_names_stay_text_and_the_manual_has_every_column(result):
    sql = 'select name as "=a""b", -1 from ranges where style = \'start\''
    table = list(csv.reader(io.StringIO(plait("query", result.path, sql, "--format=csv").stdout)))

    assert table == [["'=a\"b", "'-1"], ["'" + NAME.replace("\x1b", "\\x1b"), "-1"]]
    assert query(result, sql) == [(NAME, -1)]
    assert query(result, "select sum(value) from ranges, json_each(payload) where name = 'here'") == [(3,)]
    text = plait("query", result.path, "select * from NVTX_EVENTS").stdout
    assert "\x1b" not in text and "jsonText" in text
    manual = (ROOT / "docs/sql.md").read_text()
    for (schema,) in query(result, "select sql from sqlite_master where name = lower(name)"):
        assert [name for name in re.findall(r"[(,] ?([a-z_]+)", schema) if f"`{name}`" not in manual] == []


def test_only_one_select_runs(result, tmp_path):
    before = result.path.read_bytes()
    for sql in "delete from samples", "attach 'new' as new", "vacuum into 'new'", "select 1; select 2", "":
        assert "one SELECT" in plait("query", result.path, sql, status=2).stderr
    assert (
        "bad SQL: no such column: cpu"
        in plait("query", result.path, "select cpu from samples", status=2).stderr
    )
    assert "in quotes" in plait("query", result.path, "select", "1", status=2).stderr

    assert result.path.read_bytes() == before and not (tmp_path / "new").exists()


def test_a_table_that_only_a_using_reads_is_filled(result):
    ((joined,),) = query(result, "-- all of them\nselect sum(cpu_s) from samples join threads using (tid)")
    assert joined == pytest.approx(result.totals["cpu_s"])


def test_blobs_and_columns_of_one_name_are_whole(result):
    assert query(result, "select x'00ff41' a, char(97, 0, 98) a, '' a") == [("00ff41", r"a\x00b", "")]
