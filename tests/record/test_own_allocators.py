"""The memory of an allocator that maps its own is counted as pages, for the lines that first touch them."""

import platform
import re
import subprocess
import sys
import textwrap

import pytest
from support.cluster import merge
from support.memory import MIB, SAMPLED
from support.plait import PLAIT, Recording, plait

OPTIONS = [*SAMPLED, "--interval", "4ms"]

# `fill` takes a second of CPU time for each 160 MiB, so that a sample stands for 0.64 MiB.
SAMPLE_MIB = 160 * 0.004
PRELUDE = """
    import mmap, os, sys, threading, time
    from ctypes import CDLL, c_char_p, c_double, c_size_t, c_void_p

    MIB = 1 << 20
    library = CDLL(sys.argv[1])
    library.reserve.restype = library.move.restype = c_void_p

    def reserve(mib=1024, flags=mmap.MAP_PRIVATE, advice=mmap.MADV_NOHUGEPAGE):
        return library.reserve(c_size_t(mib * MIB), flags, advice)

    def fill(start, mib, at_once=False):
        library.fill(c_void_p(start), c_size_t(mib * MIB), c_double(0 if at_once else mib / 160))

    def give_back(start, mib, way):
        assert library.give_back(c_void_p(start), c_size_t(mib * MIB), c_char_p(way.encode())) == 0

    def first(start, mib): fill(start, mib)
    def second(start, mib): fill(start, mib)
"""


def with_prelude(program):
    return textwrap.dedent(PRELUDE) + textwrap.dedent(program)


@pytest.fixture
def record_arenas(record, build):
    def run(program, *arguments, options=(), **keywords):
        library = build.library("own_arena.c")
        return record(with_prelude(program), library, *arguments, options=[*OPTIONS, *options], **keywords)

    return run


def pages_mib(result, *filters):
    """The figures of the arenas' pages. Filters on one key are alternatives, so a function's go by module."""
    has_function = any(text.startswith("function=") for text in filters)
    totals = result.selected("module=libown_arena.so" if has_function else "function=[first touch]", *filters)
    return {name: totals[f"{name}_bytes"] / MIB for name in ("allocated", "freed", "live", "peak")}


def about(mib):
    """A line's part. The pages between two samples can go to the wrong one, at each of its ends."""
    return pytest.approx(mib, abs=12 * SAMPLE_MIB)


def test_each_line_gets_the_pages_that_it_touches_first(record_arenas):
    result = record_arenas("""
        def ordinary():  # takes far more page faults than huge pages do
            while not done.wait(0.001):
                with mmap.mmap(-1, 4 * MIB, mmap.MAP_PRIVATE) as block:
                    block[::4096] = bytes(1024)
        def huge(start): fill(start, 48)
        def again(start): fill(start, 32)

        arena, huge_arena, done = reserve(), reserve(advice=mmap.MADV_HUGEPAGE), threading.Event()
        threading.Thread(target=ordinary, name="ordinary").start()
        first(arena, 64)
        huge(huge_arena)
        second(arena + 64 * MIB, 32)
        again(arena)
        done.set()
    """)
    (note,) = [row for row in result.rows("summary") if row["code"] == "first_touch"]

    assert pages_mib(result)["allocated"] == pages_mib(result)["live"] == 144
    assert pages_mib(result, "function=first")["live"] == about(64)
    assert pages_mib(result, "function=huge")["live"] == about(48)
    assert pages_mib(result, "function=second")["live"] == about(32)
    assert pages_mib(result, "function=again")["live"] == about(0)
    assert pages_mib(result, "thread=ordinary")["live"] == about(0)
    assert note["title"].endswith(" in libown_arena.so")
    assert "outside_heap" not in {row["code"] for row in result.rows("summary")}


def test_a_huge_page_counts_at_its_size(record_arenas):
    result = record_arenas("""
        def anonymous_mib():
            with open("/proc/self/smaps_rollup") as rollup:
                return next(int(line.split()[1]) for line in rollup if line.startswith("Anonymous")) / 1024
        arena = reserve(advice=mmap.MADV_HUGEPAGE)
        library.mprotect(c_void_p(arena), c_size_t(1024 * MIB), mmap.PROT_READ | mmap.PROT_WRITE)
        before = anonymous_mib()
        for page in range(32):
            library.memset(c_void_p(arena + page * 2 * MIB), 1, c_size_t(1))
        print(anonymous_mib() - before)
    """)
    # The program's figure has some pages of the interpreter's and the agent's too.
    assert 0 < pages_mib(result)["live"] == pytest.approx(result.answer, abs=3)


@pytest.mark.parametrize("way", ["munmap", "replace", "MADV_DONTNEED", "MADV_FREE", "syscall"])
def test_pages_that_are_given_back_stop_being_live(record_arenas, way):
    program = """
        arena, way = reserve(), sys.argv[2]
        first(arena, 32)
        second(arena + 32 * MIB, 32)
        give_back(arena, 32, way)
    """
    result = record_arenas(program, way)

    # The kernel leaves some pages that it has only just handed out unmarked by MADV_FREE, and so in use.
    assert pages_mib(result)["live"] == pytest.approx(32, abs=2 if way == "MADV_FREE" else 0)
    if way != "syscall":  # whose pages may go before they were seen
        assert pages_mib(result)["freed"] == 32
        assert pages_mib(result, "function=first")["live"] == about(0)
        assert pages_mib(result, "function=second")["live"] == about(32)


def test_pages_count_however_briefly_they_are_held(record_arenas):
    result = record_arenas("""
        def in_own_mappings():
            for _ in range(50):
                block = reserve(2)
                fill(block, 2, at_once=True)
                give_back(block, 2, "munmap")
        def in_one_arena(arena):
            for _ in range(50):
                fill(arena, 1, at_once=True)
                give_back(arena, 1, "MADV_DONTNEED")
        in_own_mappings()
        in_one_arena(reserve())
    """)
    assert pages_mib(result, "function=in_own_mappings")["allocated"] == about(100)
    assert pages_mib(result)["allocated"] == pages_mib(result)["freed"] == 150


def test_lazily_freed_pages_count_again_once_they_are_reused(record_arenas):
    result = record_arenas("""
        arena = reserve()
        first(arena, 64)
        give_back(arena, 64, "MADV_FREE")
        second(arena, 40)
    """)
    assert pages_mib(result)["live"] == pytest.approx(40, abs=2)
    assert pages_mib(result, "function=second")["live"] == about(40)


def test_only_private_pages_that_were_written_count_and_a_move_keeps_them(record_arenas):
    result = record_arenas("""
        MAP_STACK = 0x20000
        for advice in (mmap.MADV_HUGEPAGE, mmap.MADV_NOHUGEPAGE):
            arena = reserve(advice=advice)
            library.only_read(c_void_p(arena), c_size_t(64 * MIB))
            give_back(arena, 32, "munmap")
        fill(reserve(8, mmap.MAP_SHARED), 8, at_once=True)
        fill(reserve(8, mmap.MAP_PRIVATE | MAP_STACK), 8, at_once=True)
        arena, elsewhere = reserve(8), reserve(8)
        fill(arena, 8, at_once=True)
        assert library.move(c_void_p(arena), c_size_t(8 * MIB), c_void_p(elsewhere)) == elsewhere
    """)
    assert pages_mib(result)["live"] == 8 and pages_mib(result)["allocated"] == 16


def test_an_arena_whose_blocks_are_recorded_does_not_count_twice(record_arenas):
    result = record_arenas("""
        from ctypes import cast, pythonapi
        def objects(): return [bytes(223) for _ in range(48 * MIB // 256)]
        allocator = (c_void_p * 3)(reserve(), cast(library.take_from, c_void_p), cast(library.keep, c_void_p))
        pythonapi.PyObject_SetArenaAllocator(allocator)
        kept = objects()
    """)
    assert pages_mib(result)["live"] == 0
    assert result.selected("function=objects")["live_bytes"] > 20 * MIB


def test_what_the_interpreters_shutdown_gives_back_stays_live(record_arenas):
    result = record_arenas("""
        class Table:
            def __init__(self):
                self.arguments = c_void_p(reserve()), c_size_t(16 * MIB), c_char_p(b"MADV_DONTNEED")
                self.give_back, self.write = library.give_back, os.write
                fill(self.arguments[0].value, 16, at_once=True)
            def __del__(self):
                self.write(1, b"%d" % self.give_back(*self.arguments))
        table = Table()
    """)
    assert result.answer == 0 and pages_mib(result)["live"] == 16


def test_a_forked_child_has_only_the_pages_that_it_touches_first(record_arenas):
    result = record_arenas("""
        arena = reserve()
        first(arena, 32)
        child = os.fork()
        if not child:
            second(arena + 32 * MIB, 24)
            give_back(arena, 32, "MADV_DONTNEED")
            os.execv("/bin/true", ["true"])
        os.wait()
        print(os.getpid() * 10**8 + child)
    """)
    parent, child = divmod(result.answer, 10**8)

    assert pages_mib(result, f"pid={parent}")["live"] == 32
    assert pages_mib(result, f"pid={child}")["allocated"] == pages_mib(result, f"pid={child}")["live"] == 24
    assert pages_mib(result, f"pid={child}", "function=second")["live"] == about(24)


@pytest.mark.parametrize("pause_s", ["0", "1.5"])
def test_pages_are_in_their_ranges_and_those_of_a_pause_are_left_out(record_arenas, package, pause_s):
    program = """
        import plait
        from plait import nvtx
        arena = reserve()
        time.sleep(float(sys.argv[2]))  # after a second of a pause, no more samples are taken
        first(arena, 48)
        plait.resume()
        with nvtx.annotate("load"):
            second(arena + 48 * MIB, 32)
        give_back(arena, 48, "MADV_DONTNEED")
    """
    result = record_arenas(program, pause_s, options=["--start-paused"])

    assert pages_mib(result)["allocated"] == about(32) and pages_mib(result)["freed"] == about(0)
    assert pages_mib(result, "range=load")["live"] == about(32)
    assert pages_mib(result, "function=first")["allocated"] == 0


def test_old_pages_outlast_keep_last_and_a_merge(record_arenas):
    program = """
        arena = reserve()
        first(arena, 48)
        time.sleep(5)  # two spans, after which old stacks are swept
        give_back(arena, 16, "MADV_DONTNEED")
        second(arena + 48 * MIB, 16)
    """
    result = record_arenas(program, options=["--keep-last", "1s"])
    for each in (result, merge(result.path)):
        assert pages_mib(each)["live"] == 48
        assert pages_mib(each, "function=first")["live"] == about(32)


def test_a_kernel_that_cannot_skip_empty_stretches_gives_the_same(build, script, tmp_path):
    old_kernel = build.program("without_calls.c", "-DONLY_PERF_EVENTS", "-DNO_IOCTL")
    program = script(with_prelude("reserve(1 << 20), first(reserve() + 512 * MIB, 32)"))
    path = tmp_path / "r.plait"
    command = [PLAIT, "record", "-q", *OPTIONS, "-o", path, sys.executable, program]
    subprocess.run([old_kernel, *command, build.library("own_arena.c")], check=True)

    assert pages_mib(Recording(path))["live"] == 32


def test_an_arena_of_terabytes_is_read(record_arenas):
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 7):
        pytest.skip("PAGEMAP_SCAN needs Linux 6.7")
    result = record_arenas("first(reserve(4 << 20) + (3 << 40), 16)")
    assert pages_mib(result)["live"] == 16


@pytest.mark.parametrize("style", ["0", "3"], ids=["sleeping workers", "new threads"])
def test_the_blocks_and_pages_of_a_pool_are_under_its_caller(record_arenas, build, package, style):
    program = """
        from ctypes import cast
        from plait import nvtx
        pool = CDLL(sys.argv[2])
        pool.pool_start(int(sys.argv[3]))
        def run(task, amount):  # on two workers
            pool.pool_run(cast(task, c_void_p), c_double(amount))
        def few():
            with nvtx.annotate("few"): run(library.use_memory, 16 * MIB)
        def many():
            run(library.use_memory, 24 * MIB)
        run(pool.compute, 0.05)
        few(), many()
    """
    result = record_arenas(program, build.library("own_pool.c"), style)

    def blocks_mib(*filters):
        rows = result.rows(
            "memory", "--filter=function!=[first touch]", *(f"--filter={text}" for text in filters)
        )
        return sum(row["live_bytes"] for row in rows if row["function"] == "use_memory") / MIB

    assert blocks_mib("function=few", "range=few") == 32 and blocks_mib("function=many") == 48
    assert pages_mib(result, "range=few")["live"] == about(32)
    assert result.selected("function=many")["live_bytes"] / MIB == about(48 + 48)
    waits = plait("query", result.path, "SELECT count(*) FROM waits", "--format=csv").stdout
    assert waits.split()[-1] == "0"


ENGINES = {
    "polars": ("import polars as pl", "pl.select(pl.int_range(25_000_000))", "polars"),
    "duckdb": (
        "import duckdb; db = duckdb.connect(config={'threads': 4})",
        'db.execute("create table t as select hash(i) from range(25000000) r(i)")',
        "duckdb",
    ),
    "arrow": ("import pyarrow as pa", "pa.repeat(pa.scalar(7), 25_000_000)", "libarrow"),
}


@pytest.mark.parametrize("engine", ENGINES)
def test_the_memory_of_a_real_engine_has_its_line(record, libraries_python, engine):
    setup, query, library = ENGINES[engine]
    program = f"""
        def anonymous_bytes():
            with open("/proc/self/smaps_rollup") as rollup:
                return next(int(line.split()[1]) for line in rollup if line.startswith("Anonymous")) * 1024
        def load(): return {query}
        def small(): return bytearray(b"x") * (40 << 20)
        {setup}
        before = anonymous_bytes()
        kept = [load()]
        print(anonymous_bytes() - before)
        kept.append(small())
    """
    result = record(program, python=libraries_python, options=OPTIONS)
    (note,) = [row for row in result.rows("summary") if row["code"] == "first_touch"]
    load = result.selected("function=load")
    # The query takes few samples, and the pages of the last one or two can go to none.
    error = 0.1 + 2 / max(load["samples"], 1)

    assert load["live_bytes"] == pytest.approx(result.answer, rel=error)
    assert result.selected("function=small")["live_bytes"] == pytest.approx(40 * MIB, abs=3 * MIB)
    assert library in note["title"]
