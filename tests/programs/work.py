"""Work of a known amount of CPU time, for the programs that the tests profile."""

import ctypes
import json
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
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
