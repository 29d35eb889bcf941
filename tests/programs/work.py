"""Work of a known amount of CPU time, for the programs that the tests profile. It runs from Python 2.6."""

import ctypes
import json
import sys
import time


def thread_time_from_libc():
    clock_thread_cputime_id, now = 3, (ctypes.c_long * 2)()
    clock_gettime(clock_thread_cputime_id, now)
    return now[0] + now[1] / 1e9


if hasattr(time, "thread_time"):
    thread_time = time.thread_time
else:
    clock_gettime, thread_time = ctypes.PyDLL("librt.so.1").clock_gettime, thread_time_from_libc
monotonic = getattr(time, "monotonic", time.time)


def spin(seconds):
    # Reading the CPU clock invites the scheduler to switch threads between ticks, so it is done seldom.
    end, left = thread_time() + seconds, seconds
    while left > 0:
        stop = monotonic() + left
        while monotonic() < stop:
            for _ in range(20000):
                pass
        left = end - thread_time()


def timed(function, *arguments):
    start = thread_time()
    function(*arguments)
    return thread_time() - start


def load(path):
    return ctypes.CDLL(str(path))


def seconds(value):
    return ctypes.c_double(value)


def answer(value):
    sys.stdout.write(json.dumps(value) + "\n")
    sys.stdout.flush()
