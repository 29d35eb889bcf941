"""Waits for two locks, two queues, a socket and the clock, and prints how long each round took,
with and without the time that the thread ran or was ready to."""

import json
import queue
import socket
import threading
import time
from pathlib import Path

ROUNDS = 8
rounds = {}
first_lock, second_lock, first_queue, second_queue = (
    threading.Lock(),
    threading.RLock(),
    queue.Queue(),
    queue.Queue(),
)
held = threading.Semaphore(0)
listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
server = listener.accept()[0]


def about_main_thread(file):
    return Path(f"/proc/self/task/{threading.main_thread().native_id}/{file}").read_text().split()


def pause(seconds):
    """Counts from when the main thread is blocked, and not just waiting for the GIL."""
    before = None
    while before != (now := about_main_thread("schedstat")) or about_main_thread("stat")[2] != "S":
        before = now
        time.sleep(0.001)
    time.sleep(seconds)


def hold_first():
    with first_lock:
        held.release()
        pause(0.03)


def hold_second():
    with second_lock:
        held.release()
        pause(0.02)


def feed_first():
    pause(0.025)
    first_queue.put(0)


def feed_second():
    pause(0.015)
    second_queue.put(0)


def answer():
    pause(0.02)
    server.send(b".")


def take_first():
    with first_lock:
        pass


def take_second():
    with second_lock:
        pass


def get(source):
    source.get()


def receive():
    client.recv(1)


def nap():
    time.sleep(0.02)


def timed(name, other, function, *arguments):
    thread = threading.Thread(target=other, name="other")
    thread.start()
    if other in (hold_first, hold_second):
        held.acquire()
    delay, cpu, start = int(about_main_thread("schedstat")[1]), time.thread_time(), time.monotonic()
    function(*arguments)
    took = time.monotonic() - start
    busy = time.thread_time() - cpu + (int(about_main_thread("schedstat")[1]) - delay) / 1e9
    rounds.setdefault(name, []).append((took, took - busy))
    thread.join()


for _ in range(ROUNDS):
    timed("hold_first", hold_first, take_first)
    timed("hold_second", hold_second, take_second)
    timed("feed_first", feed_first, get, first_queue)
    timed("feed_second", feed_second, get, second_queue)
    timed("receive", answer, receive)
    timed("nap", int, nap)
print(json.dumps({"rounds": rounds, "port": listener.getsockname()[1]}))
