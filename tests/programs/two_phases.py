"""Burns known CPU times in two ranges, holds a lock through the first, and keeps a block from the second."""

import sys
import threading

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


def main():
    with lock, nvtx.annotate("first"):
        threading.Thread(target=waiter, name="waiter").start()
        heavy()
    with nvtx.annotate("second"):
        light()
    keep()


main()
