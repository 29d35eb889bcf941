"""Runs a thousand tasks on the library that its argument names, and prints what its own timers say."""

import json
import random
import sys
import time

TASKS, SECONDS = 1000, 2
took = {"query": 0.0, "upload": 0.0, "everything": 0.0}


async def query(sleep):
    began = time.monotonic()
    await sleep(random.uniform(0.05, 0.15))
    took["query"] += time.monotonic() - began


async def upload(sleep):
    began = time.monotonic()
    await sleep(random.uniform(0.1, 0.5))
    took["upload"] += time.monotonic() - began


async def client(sleep):
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        await query(sleep)
        await upload(sleep)


async def on_asyncio():
    began = time.monotonic()
    await asyncio.gather(*(client(asyncio.sleep) for _ in range(TASKS)))
    took["everything"] = time.monotonic() - began


async def on_trio():
    began = time.monotonic()
    async with trio.open_nursery() as nursery:
        for _ in range(TASKS):
            nursery.start_soon(client, trio.sleep)
    took["everything"] = time.monotonic() - began


if sys.argv[1] == "trio":
    import trio

    trio.run(on_trio)
else:
    import asyncio

    __import__(sys.argv[1]).run(on_asyncio())
print(json.dumps(took))
