"""`workloads.py NAME REQUESTS REPLIES` does one fixed slice of work, about 20 ms, for each request."""

from __future__ import annotations

import ctypes
import os
import queue
import sys
import threading
import time
from typing import Callable

Slice = Callable[[], object]


def arithmetic(steps: int) -> int:
    total = 0
    for step in range(steps):
        total += step * step % 7
    return total


def calls() -> Slice:
    def fibonacci(n: int) -> int:
        return fibonacci(n - 1) + fibonacci(n - 2) if n > 1 else n

    return lambda: fibonacci(25)


def deep() -> Slice:
    def descend(levels: int) -> int:
        return descend(levels - 1) if levels else arithmetic(200_000)

    return lambda: descend(200)


def numeric() -> Slice:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    square = random.random((300, 300))
    table = pd.DataFrame({"key": random.integers(0, 1000, 200_000), "value": random.random(200_000)})
    return lambda: (
        square @ square,
        np.exp(np.sort(table["value"].to_numpy())).sum(),
        table.groupby("key")["value"].agg(["mean", "max"]),
        table["value"][:20_000].apply(lambda value: value * 2),
    )


def threads() -> Slice:
    """Four workers that contend for the GIL, among a hundred threads that never run."""
    waiting: queue.Queue[int] = queue.Queue()

    def work() -> None:
        while True:
            arithmetic(waiting.get())
            waiting.task_done()

    for index in range(104):
        threading.Thread(target=work if index < 4 else threading.Event().wait, daemon=True).start()

    def hand_out() -> None:
        for _ in range(8):
            waiting.put(50_000)
        waiting.join()

    return hand_out


def syscalls() -> Slice:
    """Messages through a pipe that never blocks."""
    source, sink = os.pipe()
    messages = [b"%7d\n" % number for number in range(8000)]
    return lambda: sum(len(os.read(source, os.write(sink, message))) for message in messages)


def switches() -> Slice:
    """A hundred asyncio tasks that do nothing but let the next one run."""
    import asyncio

    async def pass_on() -> None:
        for _ in range(60):
            await asyncio.sleep(0)

    async def pass_around() -> None:
        await asyncio.gather(*(pass_on() for _ in range(100)))

    loop = asyncio.new_event_loop()
    return lambda: loop.run_until_complete(pass_around())


def server() -> Slice:
    """An aiohttp server at full load from twenty clients, which share its loop."""
    import asyncio

    from aiohttp import ClientSession, web

    async def greet(request: web.Request) -> web.Response:
        return web.json_response({"hello": request.query["name"]})

    async def start() -> ClientSession:
        application = web.Application()
        application.router.add_get("/", greet)
        runner = web.AppRunner(application)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return ClientSession(f"http://127.0.0.1:{runner.addresses[0][1]}")

    async def ask() -> None:
        for _ in range(5):
            async with session.get("/?name=plait") as response:
                await response.json()

    async def ask_together() -> None:
        await asyncio.gather(*(ask() for _ in range(20)))

    loop = asyncio.new_event_loop()
    session = loop.run_until_complete(start())
    return lambda: loop.run_until_complete(ask_together())


def jobs() -> Slice:
    """Jobs of some tens of microseconds for an executor with two threads."""
    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(2)
    return lambda: sum(executor.map(arithmetic, [500] * 500))


def objects() -> Slice:
    """Small Python objects that live for a moment."""

    class Reading:
        def __init__(self, number: int) -> None:
            self.span = (number, number + 1)
            self.label = str(number)
            self.history = [number]

    return lambda: sum(len([Reading(number) for number in range(1000, 1400)]) for _ in range(50))


def mallocs() -> Slice:
    """Blocks of up to 4 KiB from C, which does little else."""
    replace_blocks = ctypes.CDLL(os.environ["MALLOCS_LIBRARY"]).replace_blocks
    return lambda: replace_blocks(60_000)


WORKLOADS = {
    workload.__name__: workload
    for workload in (calls, deep, numeric, threads, syscalls, switches, server, jobs, objects, mallocs)
}


def answer_requests(measure: Callable[[], float], requests_path: str, replies_path: str) -> None:
    with open(requests_path, "rb", buffering=0) as requests, open(replies_path, "wb", buffering=0) as replies:
        while requests.read(1):
            replies.write(b"%g" % measure())


def serve(name: str, requests_path: str, replies_path: str) -> None:
    def measure() -> float:
        start = time.perf_counter()
        run_slice()
        return time.perf_counter() - start

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    run_slice = WORKLOADS[name]()
    answer_requests(measure, requests_path, replies_path)


if __name__ == "__main__":
    serve(*sys.argv[1:])
