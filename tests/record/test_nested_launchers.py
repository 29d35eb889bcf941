"""When one launcher runs inside another, the ranks are the inner one's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.plait import PLAIT, Recording, plait

# Starts its ranks with the variables that it is given, in which # stands for the rank.
LAUNCHER = """
    import json, os, subprocess, sys
    name, count, variables, *command = sys.argv[1:]
    with open("/proc/self/comm", "w") as file:
        file.write(name)
    def start(rank):
        own = {key: value.replace("#", str(rank)) for key, value in json.loads(variables).items()}
        return subprocess.Popen(command, env={**os.environ, **own})
    sys.exit(max(rank.wait() for rank in [start(rank) for rank in range(int(count))]))
"""
TORCH = {"RANK": "#", "LOCAL_RANK": "#", "WORLD_SIZE": "3"}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": "#", "PMIX_RANK": "#", "OMPI_COMM_WORLD_SIZE": "3"}
HYDRA = {"PMI_RANK": "#", "PMI_SIZE": "3"}
SLURM = {"SLURM_PROCID": "#", "SLURM_STEP_NUM_TASKS": "3"}


def first_of(variables):
    return {key: value.replace("#", "0") for key, value in variables.items()}


def launcher(script, name, variables, count=3):
    return [sys.executable, script(LAUNCHER), name, str(count), json.dumps(variables)]


def ranks_in(path):
    return [row["rank"] for row in Recording(path).rows("ranks")]


@pytest.mark.parametrize(
    ("outer", "name", "inner"),
    [
        ({"PMIX_RANK": "0", "SLURM_PROCID": "0"}, "mpiexec", HYDRA),
        ({"RANK": "0", "WORLD_SIZE": "2"}, "mpirun", OPEN_MPI),
        (first_of(TORCH), "mpirun", OPEN_MPI),
        (first_of(OPEN_MPI), "torchrun", TORCH),
        (first_of(OPEN_MPI), "srun", SLURM),
        # A daemon is sent the outer launcher's variables, and does not have them itself.
        ({}, "slurmstepd", {**first_of(TORCH), **SLURM}),
        ({}, "hydra_pmi_proxy", {"RANK": "0", **HYDRA}),
        # Each task starts a job of one rank.
        ({}, "torchrun", {**SLURM, "RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"}),
    ],
)
def test_each_rank_gets_a_result_of_its_own(script, outer, name, inner):
    command = [*launcher(script, name, inner), "sh", "-c", f"{PLAIT} record -q -o out.plait true; exit $?"]
    subprocess.run(command, env={**os.environ, **outer}, check=True)
    assert [ranks_in(Path(f"out-rank{rank}.plait")) for rank in range(3)] == [[0], [1], [2]]


def test_a_batch_script_keeps_the_rank_that_it_gives_itself(script):
    variables = {"SLURM_PROCID": "0", "RANK": "5"}
    subprocess.run([*launcher(script, "slurmstepd", variables, 1), PLAIT, "record", "-q", "true"], check=True)
    assert ranks_in(Path("true-rank5-1.plait")) == [5]


def test_a_recorded_launcher_is_not_taken_for_the_first_rank(script):
    command = [*launcher(script, "mpirun", OPEN_MPI), "true"]
    plait("record", "-q", "-o", "job.plait", *command, env={**os.environ, "RANK": "0"})
    assert ranks_in(Path("job.plait")) == [0, 1, 2, None]


def test_a_child_that_is_left_with_the_outer_rank_does_not_unrank_its_parent(script):
    command = [*launcher(script, "torchrun", TORCH), "sh", "-c", "env -u RANK true; exit"]
    plait("record", "-q", "-o", "job.plait", *command, env={**os.environ, "SLURM_PROCID": "0"})
    assert ranks_in(Path("job.plait")) == [0, 1, 2, None]


def test_an_attached_process_has_the_inner_rank(script):
    # The second rank prints its pid, and both last until their input ends.
    rank = ["sh", "-c", '[ "$PMI_RANK" = 0 ] || echo $$; read line; true']
    with subprocess.Popen(
        [*launcher(script, "mpiexec", HYDRA, 2), *rank],
        env={**os.environ, "PMIX_RANK": "0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as job:
        plait("record", "-q", "-o", "out.plait", "--pid", job.stdout.readline().strip(), "--duration=0.2s")
    assert ranks_in(Path("out.plait")) == [1]
