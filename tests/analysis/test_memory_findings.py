"""Each finding about memory fires on a program planted for it, and on none of the others."""

import signal

import pytest
from support.memory import SAMPLED

PROGRAM = """
    import collections, os, random, sys, time

    def for_a_while(step):
        for turn in range(100):
            step(turn)
            time.sleep(0.015)

    def hoard(turn):
        kept.extend(bytes(1000) for _ in range(1000))

    def leak():
        for_a_while(hoard)
        os.kill(os.getpid(), 9)

    def one_buffer():
        kept.append(bytearray())
        for_a_while(lambda turn: kept[0].extend(bytes(1_000_000)))

    def spread_out():
        exec("def spread(turn):\\n" + " kept.append(bytes(100_000))\\n" * 14, globals())
        for_a_while(spread)

    def in_a_local():
        def note(turn): history.append(bytes(500_000))
        history = []
        for_a_while(note), for_a_while(note)

    def worker_is_killed():
        def fine(): return b"x" * 50_000_000
        def greedy(): return b"x" * 30_000_000
        for work, end in [(fine, lambda: os._exit(0)), (greedy, lambda: os.kill(os.getpid(), 9))]:
            if os.fork() == 0:
                kept.append(work())
                end()
            os.wait()

    def stacks():
        import mmap
        space = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE | 0x20000)  # MAP_STACK
        for _ in range(200):
            space.write(bytes(1 << 20))
        time.sleep(1.5)

    def imports():
        import pandas

    def load_then_work():
        for turn in range(60):
            hoard(turn)
        for_a_while(lambda turn: bytes(1_000_000))

    def queue():
        latest = collections.deque(maxlen=40)
        kept.append(latest)
        for_a_while(lambda turn: latest.append(bytes(1_000_000)))

    def cache():
        kept.extend(bytes(100_000) for _ in range(400))
        for_a_while(lambda turn: [kept.__setitem__(random.randrange(400), bytes(100_000)) for _ in range(10)])

    def temporaries():
        for _ in range(20_000):
            bytes(100_000)

    def in_workers(work):
        for _ in range(2):
            if os.fork() == 0:
                time.sleep(0.5)
                work()
                time.sleep(2)
                os._exit(0)
        os.wait(), os.wait()

    def read_objects():
        kept.extend(str(number) for number in range(1_500_000))
        in_workers(lambda: all(text for text in kept))

    def read_bytes():
        kept.append(b"x" * 100_000_000)
        in_workers(lambda: kept.append((kept[0].count(b"y"), b"z" * 60_000_000)))

    def parent_lets_go():
        kept.append(b"x" * 100_000_000)
        if os.fork() == 0:
            time.sleep(2.5)
            os._exit(0)
        time.sleep(0.5)
        kept.clear()
        os.wait()

    kept = []
    globals()[sys.argv[1]]()
"""
CODES = {"leak", "killed", "churn", "copy_on_write", "outside_heap"}


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("leak", {"leak": "hoard", "killed": "hoard"}),
        ("one_buffer", {"leak": "<lambda>"}),
        ("spread_out", {"leak": "spread"}),
        ("in_a_local", {"leak": "note"}),
        ("worker_is_killed", {"killed": "greedy"}),
        ("stacks", {"outside_heap": "mmap"}),
        ("temporaries", {"churn": "temporaries"}),
        ("read_objects", {"copy_on_write": "2 forked processes"}),
        *(
            (healthy, {})
            for healthy in ("imports", "load_then_work", "queue", "cache", "read_bytes", "parent_lets_go")
        ),
    ],
)
def test_findings(record, case, expected):
    result = record(PROGRAM, case, options=SAMPLED, status=-signal.SIGKILL if case == "leak" else 0)
    rows = result.rows("summary")
    found = {row["code"]: row["title"] + row["detail"] for row in rows if row["code"] in CODES}

    assert found.keys() == expected.keys(), found
    for code, words in expected.items():
        assert words in found[code]
    assert "peak" in {row["code"] for row in rows}
