"""What the tests of suspended tasks share."""

import json

from support.plait import plait


def ask(result, sql):
    rows = json.loads(plait("query", result.path, sql, "--format=json").stdout)["rows"]
    return [tuple(row.values()) for row in rows]


def longest_gap(result, before_s=0.1):
    """The most time that one look stands for. The first may come an idle recorder's round late."""
    times = [time_s for (time_s,) in ask(result, "select distinct time_s from task_waits order by 1")]
    return max([before_s, *(later - earlier for earlier, later in zip(times, times[1:]))])


def wall(result, *filters):
    """The total of each function."""
    rows = result.rows("hotspots", "--metric=wall", *(f"--filter={text}" for text in filters))
    return {row["function"]: row["total"] for row in rows}
