"""Which rank is named, in jobs with wrappers, helpers and launchers inside launchers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.cluster import launch, merge

SLURM = ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")


def stragglers(result):
    return [row["title"] for row in result.rows("summary") if row["code"] == "straggler"]


def test_the_waits_of_wrappers_and_helpers_are_not_a_ranks_own(script):
    program = script("""
        import os, subprocess, work
        rank = int(os.environ["RANK"])
        if rank == 0: subprocess.Popen(["sleep", "3"])
        work.spin(0.8 if rank == 2 else 0.1)
    """)
    launch("record", "-q", "sh", "-c", f"{sys.executable} {program} | tee", count=3)
    result = merge(".")
    own = [row["own_s"] for row in result.rows("ranks")]

    assert own == pytest.approx([0.15, 0.15, 0.85], abs=0.12)
    assert [title[:7] for title in stragglers(result)] == ["Rank 2 "]


@pytest.mark.parametrize("outer", [SLURM, ("RANK", "WORLD_SIZE")])
def test_a_launcher_inside_another_has_no_rank(script, outer):
    launcher = script(f"""
        import os, subprocess, sys, time
        node, command = int(os.environ["{outer[0]}"]), [sys.executable, "-c", "import work; work.spin(0.3)"]
        places = [dict(os.environ, RANK=str(2 * node + local), LOCAL_RANK=str(local)) for local in range(2)]
        ranks = [subprocess.Popen(command, env=place) for place in places]
        while any(rank.poll() is None for rank in ranks): time.sleep(0.05)
    """)
    launch("record", "-q", sys.executable, launcher, variables=outer, count=2)
    result = merge(".")
    rows = result.rows("ranks")

    assert [row["rank"] for row in rows] == [0, 1, 2, 3, None] and not result.warnings
    assert [row["own_s"] for row in rows[:4]] == pytest.approx([0.35] * 4, abs=0.1)


def test_a_rank_that_tells_its_children_its_number_keeps_it(script):
    program = script("""
        import os, work
        os.environ["RANK"] = os.environ["LOCAL_RANK"] = os.environ["SLURM_PROCID"]
        os.system("true")
        work.spin(0.2)
    """)
    launch("record", "-q", sys.executable, program, variables=SLURM, count=2)
    assert [(row["rank"], row["cpu_s"] > 0.19) for row in merge(".").rows("ranks")] == [(0, True), (1, True)]


def test_so_it_does_if_the_launcher_is_recorded(script, record):
    program = script("import os, work; os.system('RANK=$PMI_RANK uname >/dev/null'); work.spin(0.2)")
    result = record(["sh", "-c", f"for its in 0 1; do PMI_RANK=$its {sys.executable} {program} & done; wait"])
    assert [(row["rank"], row["cpu_s"] > 0.19) for row in result.rows("ranks")[:2]] == [(0, True), (1, True)]


def test_a_brief_helper_does_not_hide_a_rank_that_waits(script):
    program = script("""
        import os, subprocess, sys, time
        subprocess.run([sys.executable, "-c", "import work; work.spin(0.1)"])
        time.sleep(3 * int(os.environ["RANK"]))
    """)
    launch("record", "-q", sys.executable, program, count=2)
    assert [title[:7] for title in stragglers(merge("."))] == ["Rank 1 "]


def test_children_that_were_not_profiled_count_for_their_rank():
    Path("busy.c").write_text("#include <time.h>\nint main(void) { while (clock() < CLOCKS_PER_SEC / 3); }")
    subprocess.run(["cc", "-static", "busy.c", "-o", "busy"], check=True)
    launch("record", "-q", "sh", "-c", '[ "$RANK" = 0 ] || ./busy; true', count=2)
    rows = merge(".").rows("ranks")
    assert {row["rank"]: row["cpu_s"] for row in rows} == pytest.approx({0: 0, 1: 0.333}, abs=0.05)


def test_a_rank_that_waits_by_unknown_means_is_not_the_one_that_lags(script):
    program = script("""
        import os, work
        from plait import nvtx
        rank = int(os.environ["RANK"])
        own, other = (os.open(f"pipe{its}", os.O_RDWR) for its in (rank, 1 - rank))
        for step in range(6):
            with nvtx.annotate("load"): work.spin(0.15 if rank else 0.01)
            with nvtx.annotate("barrier"): os.write(other, b"."), os.read(own, 1)
    """)
    for name in "pipe0", "pipe1":
        os.mkfifo(name)
    launch("record", "-q", sys.executable, program, count=2)
    (title,) = stragglers(merge("."))
    assert title.startswith("Rank 1 ") and " lags in load" in title


def details(result):
    return {row["code"]: row["detail"] for row in result.rows("summary")}


def build_waiting_library(name):
    """plait knows MPI and the GPU's driver by their libraries' names."""
    Path("wait.c").write_text("#include <unistd.h>\nint wait_ms(int ms) { return usleep(1000 * ms) + 1; }")
    subprocess.run(["cc", "-shared", "-fPIC", "wait.c", "-o", name], check=True)


@pytest.mark.parametrize("communicates", [True, False])
def test_a_busy_helper_does_not_hide_a_rank_that_waits(script, communicates):
    build_waiting_library("libmpi.so")
    program = script(f"""
        import ctypes, os, subprocess, sys, time
        helper = subprocess.Popen([sys.executable, "-c", "import time, work; work.spin(0.2); time.sleep(60)"])
        if {communicates}: ctypes.CDLL("./libmpi.so").wait_ms(200)
        time.sleep(1.5 + 1.5 * int(os.environ["RANK"]))
        helper.kill()
    """)
    launch("record", "-q", sys.executable, program, count=2)
    result = merge(".")

    assert ("uncounted_waits" in details(result)) == (not communicates)
    if communicates:
        assert [title[:7] for title in stragglers(result)] == ["Rank 1 "]
        assert "if that is for another rank" in details(result)["straggler"]


def test_a_rank_that_waits_for_its_gpu_is_named_with_that_doubt(script):
    build_waiting_library("libcuda.so.1")
    program = script(
        "import ctypes, os; ctypes.CDLL('./libcuda.so.1').wait_ms(1500 * int(os.environ['RANK']))"
    )
    launch("record", "-q", sys.executable, program, count=2)
    assert "if its GPU waits for another rank" in details(merge("."))["straggler"]


def test_ranks_that_lag_by_turns_are_not_passed_over_in_silence(script):
    build_waiting_library("libmpi.so")
    program = script("""
        import ctypes, os, time
        for step in range(2):
            time.sleep(1) if step == int(os.environ["RANK"]) else ctypes.CDLL("./libmpi.so").wait_ms(1000)
    """)
    launch("record", "-q", sys.executable, program, count=2)
    found = details(merge("."))
    assert "by turns" in found["no_straggler"] and "straggler" not in found
