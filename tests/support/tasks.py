"""What the tests of suspended tasks share."""

import json
import subprocess
import threading
from contextlib import contextmanager

from support.plait import PLAIT, plait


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


def answer_requests(folder):
    requests = list(folder.glob("wanted-*"))
    results = sorted(folder.glob("result-*.plait")) + sorted(folder.glob("attached-*.plait"))
    if not requests or not results:
        return
    sql = """select function from task_waits group by function
             having count(distinct round(time_s, 2)) >= 5 and max(time_s) - min(time_s) >= 0.3"""
    done = subprocess.run([PLAIT, "query", results[-1], sql, "--format=json"], capture_output=True)
    if done.returncode != 0:  # it has no commit yet
        return
    seen = {f"wanted-{row['function']}" for row in json.loads(done.stdout)["rows"]}
    for request in requests:
        if request.name in seen:
            request.unlink()


@contextmanager
def answering_requests(folder):
    """Those of programs/looks.py, from the newest result in the folder."""
    is_over = threading.Event()

    def answer_until_over():
        while not is_over.wait(0.2):
            answer_requests(folder)

    thread = threading.Thread(target=answer_until_over)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
