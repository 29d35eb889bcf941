"""Runs one loop for each seed, and prints the CPU time of each of its parts.

Usage: drawn_loops.py CPU_SECONDS_FOR_EACH_LOOP SEED...

A loop has 2 to 6 parts of 0.3 to 20 ms, and then sleeps for up to 10 ms. A part runs bytecode, native code or
system calls. Its function is named as in `loop7_part2`.
"""

import functools
import hashlib
import json
import math
import os
import random
import sys
import time

ZERO, BUFFER = os.open("/dev/zero", os.O_RDONLY), bytearray(1 << 18)
BLOCK = bytes(1 << 13)
STEPS = {
    "bytecode": "for _ in range(300): pass",
    "native": "hashlib.md5(BLOCK)",
    "long calls": "os.readv(ZERO, [BUFFER])",
    "short calls": "os.stat('/'); os.getppid()",
}


def define(name, kind):
    names = {"os": os, "hashlib": hashlib, "ZERO": ZERO, "BUFFER": BUFFER, "BLOCK": BLOCK}
    exec(f"def {name}(steps):\n    for _ in range(steps):\n        {STEPS[kind]}", names)
    return names[name]


@functools.cache
def seconds_for_a_step(kind):
    function, start = define("calibrate", kind), time.thread_time()
    function(1000)
    return (time.thread_time() - start) / 1000


def run(seed, cpu_seconds):
    chance = random.Random(seed)
    longest = math.exp(chance.uniform(math.log(0.0005), math.log(0.02)))
    sleep, sleep_varies, work_varies = chance.uniform(0, 0.01), chance.random() < 0.5, chance.random() < 0.3
    sleep *= chance.random() < 0.9
    parts = {}
    for number in range(chance.randint(2, 6)):
        kind = chance.choice(["bytecode", "native", chance.choice(["long calls", "short calls"])])
        seconds = chance.uniform(0.0003, longest)
        parts[define(f"loop{seed}_part{number}", kind)] = seconds / seconds_for_a_step(kind)

    spent = dict.fromkeys(parts, 0.0)
    while sum(spent.values()) < cpu_seconds:
        if sleep:
            time.sleep(chance.uniform(0, sleep) if sleep_varies else sleep)
        before = time.thread_time()
        for part, steps in parts.items():
            part(round(steps * chance.uniform(0.5, 1.5) if work_varies else steps))
            after = time.thread_time()
            spent[part] += after - before
            before = after
    return {part.__name__: seconds for part, seconds in spent.items()}


print(json.dumps([run(int(seed), float(sys.argv[1])) for seed in sys.argv[2:]]))
