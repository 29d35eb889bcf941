"""Four workers share a cache behind one lock, and hold it while they load what it lacks."""

from __future__ import annotations

import threading
import time
from concurrent.futures import ThreadPoolExecutor

cache: dict[int, int] = {}
cache_lock = threading.Lock()


def load(key: int) -> int:
    time.sleep(0.02)  # a slow disk
    return key


def look_up(key: int) -> int:
    with cache_lock:
        if key not in cache:
            cache[key] = load(key)
        return cache[key]


def score(value: int) -> int:
    return sum(number * value % 7 for number in range(100_000))


def handle(key: int) -> int:
    return score(look_up(key))


if __name__ == "__main__":
    with ThreadPoolExecutor(4, thread_name_prefix="worker") as pool:
        print(sum(pool.map(handle, range(100))))
