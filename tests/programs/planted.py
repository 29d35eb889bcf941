"""Has the one fault that its argument names."""

import asyncio
import multiprocessing
import os
import socket
import sys
import threading
import time

import work

CPUS = len(os.sched_getaffinity(0))
forking = multiprocessing.get_context("fork")


def run_all(kind, count, target):
    workers = [kind(target=target) for _ in range(count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def crunch():
    end = time.thread_time() + 0.6
    while time.thread_time() < end:
        sum(range(100_000))


def gil_bound():
    run_all(threading.Thread, 3, crunch)


def fetch():
    time.sleep(0.02)


def contended_lock():
    lock = threading.Lock()

    def update():
        for _ in range(25):
            with lock:
                fetch()

    run_all(threading.Thread, 3, update)


def download(connection):
    connection.recv(1)


def io_bound():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client, server = socket.create_connection(listener.getsockname()), listener.accept()[0]
    for _ in range(20):
        threading.Timer(0.1, server.send, [b"."]).start()
        download(client)


def oversubscribed():
    run_all(forking.Process, 4 * CPUS, crunch)


def prepare():
    end = time.monotonic() + 1.5
    while time.monotonic() < end:
        sum(range(100_000))


def serial_phase():
    prepare()
    run_all(forking.Process, 2, crunch)


def look_up():
    time.sleep(0.1)


def blocked_loop():
    async def polite():
        for _ in range(50):
            work.spin(0.001)
            await asyncio.sleep(0.01)

    async def rude():
        for _ in range(3):
            await asyncio.sleep(0.1)
            look_up()

    async def both():
        await asyncio.gather(polite(), rude())

    asyncio.run(both())


def decode(number):
    time.sleep(0.04)
    return number


def waits_for_workers():
    def produce():
        for number in range(30):
            results.put(decode(number))

    results = forking.Queue()
    forking.Process(target=produce).start()
    for _ in range(30):
        results.get()


def nothing():
    """One thread that computes, beside a pool that has no work."""
    for _ in range(20):
        threading.Thread(target=lambda: threading.Event().wait(), daemon=True).start()
    work.spin(0.7)
    asyncio.run(asyncio.sleep(0.5))


globals()[sys.argv[1]]()
