"""`make test-cluster`: real Open MPI, torchrun and Dask, on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.cluster import LAGGING, check_straggler
from support.plait import PLAIT, Recording, plait

pytestmark = pytest.mark.usefixtures("package")
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
MPIRUN += ["--mca", "btl", "self,vader", "-n", "4"]
# With fewer CPUs than ranks, a waiting rank would yield, and other programs would get its time.
MPIRUN += ["--mca", "mpi_yield_when_idle", "0", "--bind-to", "none"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=4", "--no-python"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


@pytest.fixture(params=["each rank", "the launcher"])
def launch(request, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")

    def run(launcher, way, *options):
        program = [sys.executable, *options, LAGGING, way]
        if request.param == "the launcher":
            return Recording(Path("job.plait"), plait("record", "-q", "-o", "job.plait", *launcher, *program))
        subprocess.run([*launcher, PLAIT, "record", *program], check=True)
        return Recording(Path("job.plait"), plait("merge", "-o", "job.plait", "."))

    return run


@pytest.mark.parametrize("options", [[], ["-m", "mpi4py"]])
def test_open_mpi(launch, options):
    result = launch(MPIRUN, "mpi", *options)
    check_straggler(result)
    exchange = result.selected("range=exchange")
    waited = [row["communication_s"] for row in result.rows("ranks", "--filter=range=step")][:4]

    assert exchange["mpi_busy_wait_s"] > 0.9 * exchange["cpu_s"] > 0.1 and waited[2] == min(waited)
    assert result.selected("range=compute")["mpi_busy_wait_s"] == 0
    codes = {row["code"] for row in result.rows("summary", "--filter=range=step")}
    assert "mpi_busy_wait" in codes and "spinning" not in codes


def test_torchrun(launch):
    result = launch(TORCHRUN, "torch")
    check_straggler(result)
    waited = [row["communication_s"] for row in result.rows("ranks", "--filter=range=step")][:4]
    assert waited[2] == min(waited) and waited[0] > 0.7


TASKS = """
    import work
    def parse(number): return work.spin(0.1) or number
    def total(numbers): return work.spin(0.2) or sum(numbers)
"""
DASK = """
    import os, sys, time, warnings, work
    from distributed import Client, LocalCluster
    import plait.dask
    from tasks import parse, total

    if __name__ == "__main__":
        settings = dict(processes=sys.argv[1] == "processes", host="127.0.0.1", dashboard_address=None)
        settings.update(threads_per_worker=1, protocol="tcp")
        with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
            client.submit(parse, -1).result()
            for path in "first.plait", "job.plait":
                with plait.dask.record(client, path):
                    parsed = client.map(parse, range(10), pure=False)
                    answer = client.submit(total, parsed, pure=False).result()
                    del parsed
                    if path == "job.plait" and settings["processes"]:
                        cluster.scale(1)
                        while len(client.nthreads()) > 1: time.sleep(0.05)
            wrong = plait.dask.record(client, "no.plait", interval="x")
            with warnings.catch_warnings(record=True) as heard, wrong:
                answer += client.submit(parse, 100).result()
            work.answer([answer, [str(its.message) for its in heard]])
"""


@pytest.mark.parametrize("workers", ["processes", "threads"])
def test_dask(script, workers):
    script(TASKS, "tasks.py")
    done = subprocess.run(
        [sys.executable, script(DASK), workers], stdout=subprocess.PIPE, text=True, check=True
    )
    for name in "first.plait", "job.plait":
        result = Recording(Path(name), done)
        ranges = result.ranges()

        assert [(ranges[name]["domain"], ranges[name]["count"]) for name in ranges] == [
            ("dask", 10),
            ("dask", 1),
        ]
        assert result.cpu("range=parse", "function=parse") == pytest.approx(1, abs=0.1)
        assert result.cpu("range=total") == pytest.approx(0.2, abs=0.03)
        assert result.totals["results"] == (2 if workers == "processes" else 1)
        assert "def parse(number)" in result.text("source", "--function=parse")
    answer, heard = result.answer
    assert answer == 145 and any("no result of the worker" in message for message in heard)
    assert not os.path.exists("no.plait")


MISHAPS = """
    import glob, os, subprocess, sys, warnings, work
    from distributed import Client, LocalCluster
    import plait.dask

    def lose_result(dask_worker): os.remove(*glob.glob(f"{dask_worker.local_directory}/*.plait"))

    if __name__ == "__main__":
        settings = dict(n_workers=2, host="127.0.0.1", dashboard_address=None, protocol="tcp")
        with LocalCluster(**settings) as cluster, Client(cluster) as client:
            first, second = client.nthreads()
            command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
            command += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
            with warnings.catch_warnings(record=True) as heard, plait.dask.record(client, "job.plait"):
                without_plait = subprocess.Popen(command, env={"PATH": os.environ["PATH"]})
                client.wait_for_workers(3, timeout=60)
                with plait.dask.record(client, "second.plait"): pass
                client.run(lose_result, workers=[first])
                client.submit(work.spin, 0.2, workers=[second]).result()
            messages = [str(its.message) for its in heard]
            work.answer([without_plait.poll(), list(cluster.scheduler.worker_plugins), messages])
            without_plait.kill()
"""


def test_a_dask_worker_without_a_result_harms_nothing(script):
    done = subprocess.run([sys.executable, script(MISHAPS)], stdout=subprocess.PIPE, text=True, check=True)
    result = Recording(Path("job.plait"), done)
    status, plugins, heard = result.answer

    assert (
        status is None
        and "plait" not in str(plugins)
        and result.cpu("range=spin") == pytest.approx(0.2, abs=0.03)
    )
    assert "No module named 'plait'" in str(heard) and "No such file" in str(heard)
    assert "it is being recorded until" in str(heard) and not os.path.exists("second.plait")
