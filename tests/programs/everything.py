"""Something known for each pane of the viewer."""

import sys
import threading
import time

import work
from plait import nvtx

lock = threading.Lock()
kept = []


def hold():
    with lock:
        is_held.set()
        time.sleep(0.4)


def wait():
    is_held.wait()
    with lock:
        work.spin(0.1)


def usual():
    work.spin(0.008)


def culprit():
    work.spin(0.4)


def hoard():
    kept.append(b"x" * (40 << 20))


def compute():
    work.load(sys.argv[1]).burn(work.seconds(0.3))


is_held = threading.Event()
threads = [threading.Thread(target=hold, name="holder"), threading.Thread(target=wait, name="waiter")]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
nvtx.mark("ready")
loss = nvtx.get_domain().get_counter("loss", float)
for step in range(30):
    with nvtx.annotate("step", color="#ff0000", payload=step):
        usual()
        loss.sample(30.0 - step)
        if step == 20:
            with nvtx.annotate("inner"):
                culprit()
hoard()
compute()
