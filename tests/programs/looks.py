"""Lets a program go on until plait has looked at its tasks, which a busy machine can put off for long.

The fixture `looks` reads the unfinished result, and removes the file of each request.
"""

import os
import time

asked_at = {}


def has_seen(function):
    """Whether the result has five looks, over 0.3 s or more, at a task that was suspended in the function."""
    request = "wanted-" + function
    if function not in asked_at:
        asked_at[function] = time.monotonic()
        open(request, "w").close()
    if not os.path.exists(request):
        return True
    assert time.monotonic() < asked_at[function] + 120, "plait never saw " + function
    return False


# With these around a program's work, any time in which plait was held up lies between two of its looks.


async def before(sleep):
    while not has_seen("before"):
        await sleep(0.05)


async def after(sleep):
    while not has_seen("after"):
        await sleep(0.05)


def before_greenlets(sleep):
    while not has_seen("before_greenlets"):
        sleep(0.05)


def after_greenlets(sleep):
    while not has_seen("after_greenlets"):
        sleep(0.05)
