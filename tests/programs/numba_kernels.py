"""A serial and a parallel kernel, each called for a while from a function of its own."""

import os
import time

os.environ["NUMBA_NUM_THREADS"] = "2"
import numba
import numpy as np


@numba.njit
def add_up(values):
    total = 0.0
    for i in range(values.size):
        total = total / 1.5 + values[i]  # the hot line
    return total


@numba.njit(parallel=True)
def add_up_in_parallel(values):
    total = 0.0
    for i in numba.prange(values.size):
        total += values[i] / (values[i] + 1.5) / (values[i] + 2.5)
    return total


def serial(values):
    end = time.process_time() + 0.6
    while time.process_time() < end:
        add_up(values)


def parallel(values):
    end = time.process_time() + 1.2
    while time.process_time() < end:
        add_up_in_parallel(values)


values = np.ones(10_000_000)
add_up(values[:2]), add_up_in_parallel(values[:2])
serial(values)
parallel(values)
