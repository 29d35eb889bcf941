"""Results where locks do not work, as on a cluster's file systems."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from support.attaching import running
from support.plait import PLAIT, Recording

pytestmark = pytest.mark.usefixtures("package")


@pytest.fixture
def unlocked(build):
    """The words that start plait there."""
    return [build.program("without_locks.c"), PLAIT]


def output(*words):
    done = subprocess.run(words, capture_output=True, text=True, env={**os.environ, "TMPDIR": "temporary"})
    assert done.returncode == 0, done.stderr
    return done.stdout


def ticks(plait, result):
    return json.loads(output(*plait, "report", "ranges", result, "--format=json"))["rows"][0]["count"]


def test_a_result_is_written_read_meanwhile_steered_and_merged(unlocked, script):
    program = script("""
        import select, sys, time
        from plait import nvtx
        made = 0
        while not select.select([sys.stdin], [], [], 0.001)[0]:
            for _ in range(300): nvtx.push_range("tick", payload=made), nvtx.pop_range()
            made += 300
            if made == 3000: print(flush=True)
        print(made)
    """)
    os.mkdir("temporary")
    with running([*unlocked, "record", "-q", "-o", "r.plait", sys.executable, program]) as recorder:
        output(*unlocked, "control", "snapshot", "r.plait", "-o", "early.plait")
        counts = [ticks(unlocked, "early.plait")]
        while len(set(counts)) < 5:
            counts.append(ticks(unlocked, "r.plait"))
        made = int(recorder.communicate("\n")[0])
        assert recorder.returncode == 0
    output(*unlocked, "merge", "-o", "merged.plait", "r.plait")

    assert counts == sorted(counts) and counts[-1] <= made == ticks(unlocked, "merged.plait")
    assert Recording("r.plait").totals["complete"] and os.listdir("temporary") == []


def test_a_reader_leaves_a_commit_alone_that_another_host_may_be_making(unlocked, record):
    result = record("from plait import nvtx; [(nvtx.push_range('tick'), nvtx.pop_range()) for _ in range(7)]")
    os.mkdir("temporary")
    writer = sqlite3.connect(result.path, isolation_level=None)
    writer.executescript("""
        PRAGMA synchronous = OFF; PRAGMA cache_size = 1; BEGIN; DELETE FROM events;
        WITH RECURSIVE many(id) AS (SELECT 1 UNION SELECT id + 1 FROM many LIMIT 1000)
        INSERT INTO payloads SELECT id, randomblob(1000) FROM many""")
    files = [result.path, Path(f"{result.path}-journal")]
    before = [file.read_bytes() for file in files]

    Path("latest.plait").symlink_to(result.path)
    assert ticks(unlocked, result.path) == ticks(unlocked, "latest.plait") == 7
    assert [file.read_bytes() for file in files] == before
    writer.close()


def test_a_reader_does_not_undo_a_result_that_is_being_created():
    for attempt in range(20):
        path = f"{attempt}.plait"
        with subprocess.Popen([PLAIT, "record", "-q", "-o", path, "--", "true"]) as recording:
            while recording.poll() is None:
                # This is what plait's own readers do, but much more often.
                with suppress(sqlite3.Error), closing(
                    sqlite3.connect(f"file:{path}?mode=rw", uri=True)
                ) as reader:
                    reader.execute("SELECT count(*) FROM meta")

        assert recording.returncode == 0
