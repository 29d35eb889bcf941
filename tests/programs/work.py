"""Work of a known amount of CPU time, for the programs that the tests profile. It runs from Python 2.6."""

import ctypes
import json
import os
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


def until_others_block():
    """For the main thread. One that only waits for the GIL or for a CPU does not count as blocked."""

    def look(tid):
        with open("/proc/self/task/" + tid + "/status") as status:
            return [line for line in status if line.startswith("State") or "ctxt_switches" in line]

    before = None
    while True:
        time.sleep(0.02)
        now = [look(tid) for tid in os.listdir("/proc/self/task") if int(tid) != os.getpid()]
        if now == before and all("sleeping" in lines[0] for lines in now):
            return
        before = now


def until_others_have_run(seconds):
    while sum(os.times()[:2]) - thread_time() < seconds:
        time.sleep(0.01)


def until_plait_reads():
    """For plait's own child. Returns once plait has mapped its ring."""
    while True:
        with open("/proc/" + str(os.getppid()) + "/maps") as maps:
            if "/memfd:plait" in maps.read():
                return
        time.sleep(0.02)


def load(path):
    return ctypes.CDLL(str(path))


def seconds(value):
    return ctypes.c_double(value)


def answer(value):
    sys.stdout.write(json.dumps(value) + "\n")
    sys.stdout.flush()
