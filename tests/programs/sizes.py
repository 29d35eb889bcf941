"""Python objects of known sizes. Prints the bytes that each function keeps, or else allocates."""

import itertools
import json
import sys


def large_bytes():
    return bytes(30_000_000)


def medium_bytes(kept):
    for _ in itertools.repeat(None, 2000):
        kept = (kept, bytes(20_000))
    return kept


def churn():
    for _ in itertools.repeat(None, 100_000):
        b"x" * SMALL


def floats(count):
    return tuple(itertools.islice(itertools.count(0.5), count))


SMALL = 400
COUNT = int(sys.argv[1])
kept = [floats(COUNT), medium_bytes(None)]
large_bytes()
churn()
EMPTY = sys.getsizeof(b"")
print(
    json.dumps(
        {
            "floats": sys.getsizeof(kept[0]) + COUNT * sys.getsizeof(0.5),
            "medium_bytes": 2000 * (20_000 + EMPTY + sys.getsizeof((1, 2))),
            "large_bytes": 30_000_000 + EMPTY,
            "churn": 100_000 * (SMALL + EMPTY),
        }
    )
)
