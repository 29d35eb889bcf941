"""Tiny calls, callbacks and generators for argv[1] seconds. CALLS lists every call that it makes."""

import sys
import time

CALLS = {
    "<module>": {"main"},
    "main": {
        "caller_a",
        "caller_b",
        "through_c",
        "objects",
        "drive_a",
        "drive_b",
        "raises",
        "climb",
        "endless",
    },
    "caller_a": {"leaf_a"},
    "caller_b": {"leaf_b"},
    "through_c": {"callback", "key"},
    "callback": {"leaf_c"},
    "objects": {"__init__", "value", "__getitem__"},
    "__init__": {"leaf_d"},
    "drive_a": {"endless"},
    "drive_b": {"endless"},
    "endless": {"leaf_e"},
    "raises": {"thrower"},
    "climb": {"climb"},
}


def leaf_a(x):
    return x


def leaf_b(x):
    return x


def leaf_c(x):
    return x


def leaf_d(x):
    return x


def leaf_e(x):
    return x


def caller_a():
    return leaf_a(1) + leaf_a(2)


def caller_b():
    return leaf_b(1) + leaf_b(2)


def callback(x):
    return leaf_c(x)


def key(x):
    return x


def through_c():
    return sum(map(callback, (1, 2, 3))) + max((1, 2, 3), key=key)


class Box:
    def __init__(self):
        self.content = leaf_d(1)

    @property
    def value(self):
        return self.content

    def __getitem__(self, index):
        return index


def objects():
    return Box().value + Box()[0]


def endless():
    while True:
        yield leaf_e(1)


def drive_a(generator):
    return next(generator)


def drive_b(generator):
    for value in generator:
        return value


def thrower():
    raise KeyError


def raises():
    try:
        thrower()
    except KeyError:
        return


def climb(levels):
    """Deep enough to map and unmap a chunk of the interpreter's data stack."""
    return climb(levels - 1) if levels else 0


def main(seconds):
    generator = endless()
    cpu_time = getattr(time, "thread_time", None) or time.clock  # before Python 3.7
    end = cpu_time() + seconds
    while cpu_time() < end:
        climb(200)
        for _ in range(300):
            caller_a()
            caller_b()
            through_c()
            objects()
            drive_a(generator)
            drive_b(generator)
            raises()


if __name__ == "__main__":
    main(float(sys.argv[1]))
