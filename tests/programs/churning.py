"""Threads, forks, locks, ranges and allocations, for some seconds and with some pause. It leaks first."""

import os
import queue
import subprocess
import sys
import threading
import time

import work
from plait import nvtx


def leak():
    return bytearray(40_000_000)


def serve(requests, lock):
    for size in iter(requests.get, None):
        with nvtx.annotate("request", payload=size), lock:
            [bytes(size) for _ in range(200)]
            work.spin(0.001)


def fork():
    if pid := os.fork():
        return os.waitpid(pid, 0)[1]
    with nvtx.annotate("child"):
        bytearray(2_000_000), work.spin(0.003)
    os._exit(0)


def one_round(number):
    requests, lock = queue.Queue(), threading.Lock()
    threads = [threading.Thread(target=serve, args=(requests, lock)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for size in [*range(1000, 7000, 1000), None, None, None]:
        requests.put(size)
    for thread in threads:
        thread.join()
    return fork() if number % 4 else subprocess.call(["true"])


leaked, rounds, failures, end = leak(), 0, 0, time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    with nvtx.annotate("round", payload=rounds):
        failures += one_round(rounds) != 0
    rounds += 1
    time.sleep(float(sys.argv[2]))
work.answer([rounds, failures])
