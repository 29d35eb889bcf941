"""Burns known CPU times in two ranges, holds a lock through the first, and keeps a block from the second.

The first argument scales the work. A second one is the least that the first range is to last, in seconds.
"""

import sys
import threading
import time

import work
from plait import nvtx

lock, kept = threading.Lock(), []


def heavy():
    work.spin(0.4 * float(sys.argv[1]))


def light():
    work.spin(0.15)


def keep():
    kept.append(bytes(int(30e6 * float(sys.argv[1]))))


def waiter():
    with lock:
        pass


def last_until(end):
    time.sleep(max(end - time.monotonic(), 0))


def main():
    start = time.monotonic()
    with lock, nvtx.annotate("first"):
        threading.Thread(target=waiter, name="waiter").start()
        heavy()
        if sys.argv[2:]:
            last_until(start + float(sys.argv[2]))
    with nvtx.annotate("second"):
        light()
    keep()


main()
