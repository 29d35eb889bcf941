"""Work of a known amount of CPU time, for the programs that the tests profile."""

import ctypes
import json
import time


def spin(seconds):
    # Reading the CPU clock invites the scheduler to switch threads between ticks, so it is done seldom.
    end = time.thread_time() + seconds
    while (left := end - time.thread_time()) > 0:
        stop = time.monotonic() + left
        while time.monotonic() < stop:
            for _ in range(20000):
                pass


def timed(function, *arguments):
    start = time.thread_time()
    function(*arguments)
    return time.thread_time() - start


def load(path):
    return ctypes.CDLL(str(path))


def seconds(value):
    return ctypes.c_double(value)


def answer(value):
    print(json.dumps(value), flush=True)
