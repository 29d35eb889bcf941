"""Steps in which the rank 2 has more to do. Its argument says how ranks keep in step: none, mpi or torch."""

import os
import sys

import work
from plait import nvtx

if sys.argv[1] == "mpi":
    from mpi4py import MPI

    rank, exchange = MPI.COMM_WORLD.rank, lambda: MPI.COMM_WORLD.allreduce(1)
elif sys.argv[1] == "torch":
    import torch.distributed

    torch.distributed.init_process_group("gloo")
    rank, exchange = torch.distributed.get_rank(), lambda: torch.distributed.all_reduce(torch.ones(8))
else:
    rank, exchange = int(os.environ["RANK"]), lambda: None


def compute():
    work.spin(0.02)


def resize_image():
    work.spin(0.15)  # the planted line


def load():
    work.spin(0.005)
    if rank == 2:
        resize_image()


kept = bytes(10_000_000 * (rank + 1))
exchange()
for step in range(8):
    with nvtx.annotate("step", payload=step):
        with nvtx.annotate("load"):
            load()
        with nvtx.annotate("compute"):
            compute()
        with nvtx.annotate("exchange"):
            exchange()
if sys.argv[1] == "torch":
    torch.distributed.destroy_process_group()  # or else Gloo's threads may abort the interpreter as it ends
