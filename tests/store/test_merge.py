"""A result for each rank, `plait merge`, and the views that compare ranks."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from support.cluster import LAGGING, check_straggler, launch, merge
from support.plait import PROGRAMS, Recording, plait
from support.viewer import Screen, chromium, serving


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    launch("record", "-q", "-a", "all", sys.executable, LAGGING, "none", cwd=folder)
    return sorted(folder.glob("*.plait"))


@pytest.fixture
def parts(recorded):
    return [Path(shutil.copy(path, ".")) for path in recorded]


def move_to_host(path, host, skew_ns=0, error_ns=None):
    with closing(sqlite3.connect(path)) as result, result:
        result.execute("UPDATE processes SET host = ?, pid = 77", [host])
        result.execute("UPDATE meta SET value = ? WHERE key = 'clock'", [host])
        result.execute("UPDATE meta SET value = value + ? WHERE key = 'start_unix_ns'", [skew_ns])
        result.execute("INSERT OR REPLACE INTO meta VALUES ('utc_error_ns', ?)", [error_ns])


@pytest.mark.parametrize(
    "variables",
    [
        ("RANK", "WORLD_SIZE"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
        ("PALS_RANKID",),
    ],
)
def test_ranks_never_share_a_file(variables):
    for output in (
        [],
        ["-o", "out.plait", "--force"],
        ["-o", "gpt1.plait"],
        ["-o", "{rank}.plait"],
        ["-o", "rank_1.plait"],
    ):
        launch("record", "-q", *output, "true", variables=variables, count=2)

    assert {path.stem for path in Path().iterdir()} == {
        *("true-rank0-1", "true-rank1-1", "out-rank0", "out-rank1", "gpt1-rank0", "gpt1-rank1", "0", "1"),
        *("rank_1-rank0", "rank_1"),
    }
    assert [row["rank"] for row in Recording(Path("out-rank1.plait"), None).rows("ranks")] == [1]


def test_a_batch_script_is_no_rank_among_many():
    plait("record", "-o", "out.plait", "true", env={**os.environ, "SLURM_PROCID": "0", "SLURM_NTASKS": "8"})
    assert Path("out.plait").exists()


def test_the_summary_names_the_rank_the_range_and_the_function(parts):
    result = merge(*parts)
    check_straggler(result)
    peaks = [row["peak_bytes"] for row in result.rows("ranks")]

    assert peaks == pytest.approx([10e6, 20e6, 30e6, 40e6], abs=8e6) and peaks == sorted(peaks)
    assert (result.totals["results"], result.totals["clock_error_s"], result.warnings) == (4, 0, [])
    assert "load" in result.text("ranks") and "share one clock" in result.done.stderr


def test_even_ranks_have_no_straggler(parts):
    rows = merge(*parts[:2], parts[3]).rows("summary", "--filter=range=step")
    assert "straggler" not in [row["code"] for row in rows]


def sums(result, view, *options):
    """Of each number, by the texts of its row."""
    found = Counter()
    for row in result.rows(view, *options):
        texts = {key: str(value) for key, value in row.items() if not isinstance(value, (int, float))}
        for key in set(row) - set(texts) - {"start_s", "end_s", "object_id"}:
            found[(key, *texts.values())] += row[key]
    return dict(found)


@pytest.mark.parametrize(
    "view",
    ["stacks --frames=all", "hotspots --metric=wall --group-by=range,line", "events", "threads", "gil"],
)
def test_each_rank_is_the_same_in_the_merged_result(parts, view):
    merged = merge(*parts)
    for rank in 0, 2:
        alone = sums(Recording(parts[rank], None), *view.split())
        assert alone and sums(merged, *view.split(), f"--filter=rank={rank}") == pytest.approx(
            alone, abs=1e-6
        )


def test_waits_tasks_payloads_and_memory_survive(record, package):
    source = """
        import asyncio, work
        from plait import nvtx
        async def request(number):
            with nvtx.annotate("request", payload=[number, 1]):
                work.spin(0.05)
                await asyncio.sleep(0.01)
        async def serve(): await asyncio.gather(request(1), request(2))
        asyncio.run(serve())
    """
    both = [
        record(program, options=["-a", "all"])
        for program in ([sys.executable, PROGRAMS / "two_phases.py", "1"], source, source)
    ]
    merged = merge(*(result.path for result in both))
    for result in both:
        own = f"--filter=pid={result.rows('threads')[0]['pid']}"
        for view in "waits", "memory", "ranges", "events", "hotspots --group-by=payload":
            assert sums(merged, *view.split(), own) == pytest.approx(sums(result, *view.split()), abs=1e-6)
    assert [code for code, _ in merged.warnings] == ["apart"]


def starts(result):
    origin = result.totals["start_unix_s"]
    return [origin + row["start_s"] for row in result.rows("events", "--filter=rank=3")]


def test_one_host_goes_by_its_monotonic_clock(parts):
    before = starts(merge(*parts))
    assert before == pytest.approx(starts(Recording(parts[3], None)), abs=1e-3, rel=0)
    with closing(sqlite3.connect(parts[3])) as result, result:
        result.execute("UPDATE meta SET value = value + 5000000000 WHERE key = 'start_unix_ns'")
    assert starts(merge(*parts)) == before


def test_hosts_state_the_error_of_their_clocks_and_keep_their_pids_apart(parts):
    for number, path in enumerate(parts):
        move_to_host(path, f"node{number}", error_ns=(number + 1) * 1_000_000)
    result = merge(*parts)
    check_straggler(result)

    assert result.totals["clock_error_s"] == 0.007 and "within 7.0 ms" in result.done.stderr
    assert result.totals["processes"] == len(result.rows("hotspots", "--group-by=pid")) == 4
    assert "agree within 7.0 ms" in result.text("hotspots")
    move_to_host(parts[0], "node0")
    assert merge(*parts).totals["clock_error_s"] is None and "clocks_unknown" in dict(merge(*parts).warnings)


def test_a_range_that_ends_everywhere_at_once_corrects_a_clock(parts, script):
    program = script("""
        import time
        from plait import nvtx
        for _ in range(12):
            with nvtx.annotate("barrier"): time.sleep(0.1 - (time.time() - 0.05) % 0.1)
    """)
    launch("record", "-q", "-o", "in.plait", sys.executable, program, count=2)
    move_to_host("in-rank1.plait", "other", skew_ns=3_000_000_000)
    result = merge("--align=barrier", "in-rank0.plait", "in-rank1.plait")
    first, second = (
        [row["end_s"] for row in result.rows("events", f"--filter=rank={rank}")] for rank in "01"
    )

    assert first[6] == pytest.approx(second[6], abs=0.11) and result.totals["clock_error_s"] > 0
    assert "instances of 'absent'" in merge("--align=absent", *parts, status=1).done.stderr


def test_merging_in_steps_gives_the_same(parts):
    whole = merge(*parts).totals
    plait("merge", "-o", "half.plait", *parts[:2])
    again = merge("half.plait", *parts[2:]).totals
    for totals in whole, again:
        totals.pop("interval_s"), totals.pop("start_unix_s")
    assert again == whole


def test_the_first_failure_and_all_losses_are_kept(parts):
    for path, key, value in (
        (1, "exit_code", 3),
        (0, "lost_samples", 5),
        (2, "lost_samples", 2),
        (3, "complete", 0),
    ):
        with closing(sqlite3.connect(parts[path])) as result, result:
            result.execute("UPDATE meta SET value = ? WHERE key = ?", [value, key])
    result = merge(*parts)

    assert [result.totals[key] for key in ("exit_code", "complete")] == [3, False]
    assert result.totals["lost"]["samples"] == 7 and parts[3].name in dict(result.warnings)["incomplete_part"]
    assert dict(result.warnings)["failed_part"] == f"{parts[1].name}: It was the first to fail."


def test_missing_ranks_are_named(parts):
    assert merge(*parts[:3]).warnings == [("missing_ranks", "This lacks rank 3, of 4.")]
    assert merge(parts[0], parts[2]).warnings == [("missing_ranks", "This lacks rank 1 and 1 more, of 4.")]
    assert merge(".").warnings == []  # what it replaces is in that folder too
    os.remove("job.plait")
    assert "the newest of a job's results" in plait("report", "ranks", ".").stdout
    assert Recording(parts[0]).warnings == []


def test_a_rank_that_ended_before_the_kept_span_is_named_and_not_compared(script):
    program = script("import os, work; work.spin(0.1 if os.environ['RANK'] == '1' else 1.2)")
    launch("record", "-q", "--keep-last=300ms", "-o", "in.plait", sys.executable, program, count=2)
    result = merge(".")

    assert dict(result.warnings)["cut_part"].startswith("in-rank1.plait: ")
    assert "straggler" not in [row["code"] for row in result.rows("summary")]


def test_containers_of_one_host_keep_their_pids_apart():
    apart = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("this machine does not permit namespaces")
    launch("record", "-q", sys.executable, "-c", "import work; work.spin(0.3)", count=2, prefix=apart)
    result = merge(".")
    assert (
        len({row["pid"] for row in result.rows("threads") if row["pid"]}) == 1
        and result.totals["processes"] == 2
    )
    assert len(result.rows("hotspots", "--group-by=pid", "--filter=function=spin")) == 2


def test_what_cannot_be_merged(parts):
    plait("record", "-q", "-o", "other", "true")
    Path("text").write_text("no result")
    earlier = merge(*parts).path.read_bytes()
    for words, message in [
        ([parts[0], parts[0]], "would count twice"),
        (["job.plait", parts[0]], "would count twice"),
        ([parts[0], "other"], "differ in -a"),
        ([parts[0], "text"], "not a plait result"),
        ([parts[0], "absent"], "No such file"),
    ]:
        assert message in merge(*words, status=1).done.stderr
    assert "already exists" in plait("merge", "-o", "job.plait", *parts, status=1).stderr
    assert "needs -o" in plait("merge", *parts, status=2).stderr
    assert Path("job.plait").read_bytes() == earlier and not list(Path().glob(".plait-*"))


def test_vtune_gives_each_host_a_directory():
    launch("-collect", "hotspots", "-trace-mpi", "-q", "-r", "out", sys.executable, LAGGING, "none", count=2)
    text = plait("-report", "hotspots", "-r", f"out.{os.uname().nodename}", "-group-by", "process").stdout
    assert "python (rank 0)" in text and "python (rank 1)" in text


def test_the_viewer_has_a_pane_for_ranks(parts):
    result = merge(*parts)
    with serving("--read-only", result.path) as server, chromium() as browser:
        screen = Screen(browser)
        page = screen.open(server.url, tab="ranks")
        assert [row["own_s"] for row in screen.rows("Ranks")] == [
            row["own_s"] for row in result.rows("ranks")
        ]
        page.get_by_role("row").filter(has_text="load").dblclick()
        page.get_by_text("resize_image").first.wait_for()
        assert page.get_by_label("Rank", exact=True).input_value() == "2" and screen.errors == []
