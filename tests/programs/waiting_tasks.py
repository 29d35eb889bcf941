"""Tasks that wait in every way, made by the loop or the class that argv[1] names. It runs from Python 3.7."""

import asyncio
import contextlib
import sys
import threading
import types

import inspected

Task = asyncio.tasks._PyTask if sys.argv[1] == "python" else asyncio.Task
tasks = {}


class Subclass(Task):
    pass


class Awaitable:
    def __await__(self):
        return leaf().__await__()


async def leaf():
    await asyncio.get_event_loop().create_future()


async def middle():
    await leaf()


async def nested():
    for _ in range(2):
        with contextlib.suppress(KeyError):
            await middle()


@types.coroutine
def generator():
    yield from Awaitable().__await__()


async def through_generator():
    await generator()


async def stream():
    yield 1
    await leaf()


async def through_stream():
    async for _ in stream():
        pass


def bystander():
    while True:
        yield


@types.coroutine
def bare_yield():
    for _ in bystander():
        yield


async def yields():
    await bare_yield()


async def joins():
    await tasks["nested"]


async def deep(levels):
    await (deep(levels - 1) if levels else leaf())


async def finishes():
    pass


def start(key, coroutine, kind=Task, name=None):
    tasks[key] = kind(coroutine)
    if name and sys.version_info >= (3, 8):
        tasks[key].set_name(name)


def describe(task):
    frame = task._coro.cr_frame
    return {
        "task": id(task),
        "name": task.get_name() if sys.version_info >= (3, 8) else "",
        "awaited": id(task._fut_waiter) if task._fut_waiter else 0,
        "line": frame and frame.f_lineno,
    }


async def reports():
    inspected.ready({key: describe(task) for key, task in tasks.items() if not task.done()})


def on_another_thread():
    asyncio.set_event_loop(asyncio.new_event_loop())
    start("orphan", leaf())
    asyncio.get_event_loop().run_until_complete(asyncio.sleep(0))


async def main():
    start("nested", nested(), name="naïve 任务 🧵")
    start("generator", through_generator(), Subclass)
    start("stream", through_stream())
    start("yields", yields())
    start("joins", joins())
    start("deep", deep(70))
    start("done", finishes())
    start("cancelled", leaf())
    tasks["cancelled"].cancel()
    for _ in range(3):
        await asyncio.sleep(0)
    start("unstarted", leaf())
    await reports()


thread = threading.Thread(target=on_another_thread)
thread.start()
thread.join()
loop = __import__("uvloop" if sys.argv[1] == "uvloop" else "asyncio").new_event_loop()
asyncio.set_event_loop(loop)
start("main", main())
loop.run_forever()
