"""Runs a thousand tasks on the library that its argument names, and prints what its own timers say."""

import json
import random
import sys
import time

import looks

TASKS, SECONDS = 1000, 2
took = {"query": 0.0, "upload": 0.0}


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
    while time.monotonic() < end or not looks.has_seen("upload"):
        await query(sleep)
        await upload(sleep)


async def on_asyncio():
    await looks.before(asyncio.sleep)
    await asyncio.gather(*(client(asyncio.sleep) for _ in range(TASKS)))
    await looks.after(asyncio.sleep)


async def on_trio():
    await looks.before(trio.sleep)
    async with trio.open_nursery() as nursery:
        for _ in range(TASKS):
            nursery.start_soon(client, trio.sleep)
    await looks.after(trio.sleep)


if sys.argv[1] == "trio":
    import trio

    trio.run(on_trio)
else:
    import asyncio

    __import__(sys.argv[1]).run(on_asyncio())
print(json.dumps(took))
