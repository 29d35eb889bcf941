"""The sizes that plait reports are memory that was in use: a page counts once, and only if it was touched."""

import platform
import re
import subprocess
import sys

import pytest
from support.cluster import launch, merge
from support.memory import MIB, SAMPLED, sums_by_function
from support.plait import PLAIT, Recording, plait

WORKERS = """
    import mmap, multiprocessing, os, sys, time

    def in_workers(work):
        together = multiprocessing.Barrier(4)
        for _ in range(4):
            if os.fork() == 0:
                kept = work()
                together.wait()
                time.sleep(1.5)
                os._exit(0)
        for _ in range(4):
            os.wait()

    def write_to(table):
        table[::4096] = bytes(len(table) // 4096)

    case, size = sys.argv[1], 100 << 20
    table = mmap.mmap(-1, size) if case == "map" else bytearray(size)
    in_workers({
        "idle": lambda: None,
        "map": lambda: write_to(table),
        "copy": lambda: time.sleep(0.3) or write_to(table),
        "allocate": lambda: bytearray(size // 2),
    }[case])
"""


def most_mib(result, metric, *options):
    return max(row["value"] for row in result.rows("timeline", "--metric", metric, *options)) / MIB


def finding(result, start):
    (row,) = [row for row in result.rows("summary") if start in (row["code"], row["title"][: len(start)])]
    return f"{row['title']}. {row['detail']}"


@pytest.mark.parametrize(("case", "mib"), [("idle", 100), ("map", 100), ("copy", 500), ("allocate", 300)])
def test_a_page_that_workers_share_counts_once(record, case, mib):
    result = record(WORKERS, case)
    said = re.fullmatch(r"Resident memory reached (\d+) MiB. .* count once\.", finding(result, "Resident"))

    # The five interpreters have up to 50 MiB of their own.
    assert mib <= most_mib(result, "rss") < mib + 50
    assert said and int(said[1]) == pytest.approx(most_mib(result, "rss"), abs=1)


@pytest.mark.parametrize("rest", ["os._exit(0)", "time.sleep(0.5); os.kill(os.getpid(), 9)"])
def test_a_spike_between_two_polls_is_found(record, rest):
    program = f"""
        import os, time
        time.sleep(0.2)
        bytearray(40 << 20)
        with open("/proc/self/status") as status:
            print(*[line.split()[1] for line in status if line.startswith("VmHWM")], flush=True)
        {rest}
    """
    result = record(program, status=None)
    assert most_mib(result, "rss") == pytest.approx(result.answer / 1024, abs=3)


def test_a_worker_by_itself_has_all_its_pages(record):
    result = record(WORKERS, "idle", options=SAMPLED)
    rows = result.rows("timeline", "--metric=rss", "--group-by=pid")
    sizes = [max(row["value"] for row in rows if row["pid"] == pid) for pid in {row["pid"] for row in rows}]

    assert len(sizes) == 5 and min(sizes) > 100 * MIB
    assert 100 <= most_mib(result, "pss") < 150 and 100 <= most_mib(result, "rss") < 150


def test_ranks_that_are_recorded_apart_share_a_file(script, tmp_path):
    (tmp_path / "weights").write_bytes(b"w" * 100 * MIB)
    program = script("""
        import glob, mmap, os, time
        def meet(name):
            open(name + os.environ["RANK"], "w").close()
            while len(glob.glob(name + "?")) < 3: time.sleep(0.01)
        with open("weights", "rb") as file:
            weights = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        meet("begin")
        weights[::4096]
        meet("end")
        time.sleep(1.5)
    """)
    launch("record", "-q", sys.executable, program, count=3)
    rows = merge(".").rows("timeline", "--metric=rss")
    last_second = [row["value"] / MIB for row in rows if 0.3 < rows[-1]["end_s"] - row["start_s"] < 0.6]
    assert 100 <= max(last_second) < 160


def test_live_adds_up_only_processes_that_lived_together(record):
    program = """
        import os, time
        def in_parent(): return bytearray(8 << 20)
        def in_worker(): return bytearray(16 << 20)
        kept = in_parent()
        for _ in range(3):
            ready, go = os.pipe(), os.pipe()
            for _ in range(2):
                if os.fork() == 0:
                    kept = in_worker()
                    os.write(ready[1], b"r"), os.read(go[0], 1)
                    os._exit(0)
            os.read(ready[0], 1), os.read(ready[0], 1), os.write(go[1], b"gg")
            os.wait(), os.wait()
            time.sleep(0.1)
    """
    result = record(program, options=SAMPLED)
    sums = sums_by_function(result)
    by_pid = result.report("memory", "--group-by=pid,function")
    workers = [row for row in by_pid["rows"] if row["function"] == "in_worker"]
    last = result.selected(f"pid={workers[-1]['pid']}")

    assert sums["in_worker"]["allocated_bytes"] == pytest.approx(96 * MIB, abs=2 * MIB)
    assert sums["in_worker"]["live_bytes"] == pytest.approx(32 * MIB, abs=2 * MIB)
    assert sums["in_parent"]["live_bytes"] == pytest.approx(8 * MIB, abs=2 * MIB)
    assert [row["live_bytes"] for row in workers] == pytest.approx([16 * MIB] * 6, abs=2 * MIB)
    assert by_pid["totals"]["live_bytes"] == result.totals["live_bytes"]
    assert last["live_bytes"] == pytest.approx(16 * MIB, abs=4 * MIB)


UNTOUCHED = """
    import mmap, os, sys, time
    import numpy as np

    def hollow():
        return mmap.mmap(-1, 2 << 30, mmap.MAP_PRIVATE) if "mapping" in case else np.zeros(2 << 30, np.uint8)

    def solid():
        return np.ones(120 << 20, np.uint8)

    case = sys.argv[1]
    if case == "brief":
        hollow()
        solid()
    elif case == "kept mapping":
        kept = hollow(), solid()
    elif case == "beside":
        kept = hollow()
        solid()
    elif case == "killed":
        kept = hollow(), solid()
        time.sleep(2)
        os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("case", ["brief", "kept mapping", "beside", "killed"])
def test_untouched_pages_are_not_taken_for_the_peak(record, case):
    result = record(UNTOUCHED, case, options=SAMPLED, status=-9 if case == "killed" else 0)
    sums = sums_by_function(result)

    assert sums["hollow"]["peak_bytes"] >= 2048 * MIB and sums["hollow"]["touched_bytes"] < 5 * MIB
    assert sums["solid"]["touched_bytes"] == pytest.approx(120 * MIB, abs=2 * MIB)
    assert re.match(r"The touched heap peaked at 1\d\d MiB.* is from solid ", finding(result, "peak"))
    assert " is from hollow " in finding(result, "untouched")
    assert "never touched" in result.text("memory")
    assert "never touched" in result.text("top-down", "--metric=peak")
    assert case != "killed" or " is from solid " in finding(result, "killed")


ONLY_READ = """
    import ctypes, mmap, os, struct, sys, time

    def block():
        pages = mmap.mmap(-1, 200 << 20, mmap.MAP_PRIVATE)
        pages.madvise(mmap.MADV_HUGEPAGE if "huge" in sys.argv else mmap.MADV_NOHUGEPAGE)
        pages[::4096]
        return pages

    def only_read():
        return block()

    def partly_written():
        pages = block()
        for at in range(0, 60 << 20, 4096): pages[at] = 0
        return pages

    if "filtered" in sys.argv:  # by a seccomp filter that allows all
        allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
        prctl, word = ctypes.CDLL(None).prctl, ctypes.c_long
        assert prctl(38, word(1), word(0), word(0), word(0)) == 0
        assert prctl(22, word(2), struct.pack("HP", 1, ctypes.addressof(allow))) == 0
    only_read().close()
    kept = only_read(), partly_written()
    may_end, let_end = os.pipe()
    if not os.fork():  # the written pages are shared for as long as the parent has them
        os.close(let_end)
        os.read(may_end, 1)
        os._exit(0)
    if "killed" in sys.argv:  # only the recorder measures
        time.sleep(2)
        os.kill(os.getpid(), 9)
    for pages in kept: pages.close()
    os.close(let_end)
    os.wait()
"""


@pytest.mark.parametrize("case", ["small", "huge", "small killed", "huge killed", "small filtered"])
def test_pages_that_were_only_read_are_untouched_and_those_shared_by_a_fork_are_not(record, case):
    if "filtered" in case and tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 7):
        pytest.skip("PAGEMAP_SCAN needs Linux 6.7")
    result = record(ONLY_READ, *case.split(), options=SAMPLED, status=-9 if "killed" in case else 0)
    only_read, partly_written = (
        result.selected(f"function={name}") for name in ("only_read", "partly_written")
    )

    assert only_read["peak_bytes"] >= 200 * MIB and only_read["touched_bytes"] < 3 * MIB
    assert partly_written["touched_bytes"] == pytest.approx(60 * MIB, abs=3 * MIB)


def test_a_kernel_that_hides_which_pages_were_only_read_gets_a_warning(build, script, tmp_path):
    old_container = build.program("without_calls.c", "-DONLY_PERF_EVENTS", "-DNO_IOCTL")
    path = tmp_path / "r.plait"
    command = [PLAIT, "record", "-q", *SAMPLED, "-o", path, sys.executable, script(ONLY_READ), "killed"]
    subprocess.run([old_container, *command], capture_output=True)

    assert "only read" in dict(Recording(path).warnings)["read_pages_counted"]


def test_a_block_counts_as_touched_only_from_when_it_is_filled(record):
    program = """
        import time
        import numpy as np
        def buffer(): return np.empty(150 << 20, np.uint8)
        def spike(): return np.ones(100 << 20, np.uint8)
        kept = buffer()
        spike()
        time.sleep(1.5)
        kept[:] = 1
    """
    result = record(program, options=SAMPLED)
    sums = sums_by_function(result)
    total = plait("query", result.path, "SELECT sum(touched_bytes) FROM allocations", "--format=csv").stdout

    assert int(total.split()[-1]) == result.totals["touched_bytes"]
    assert sums["spike"]["peak_bytes"] >= 100 * MIB and sums["spike"]["touched_bytes"] == 0
    assert sums["buffer"]["touched_bytes"] == pytest.approx(150 * MIB, abs=2 * MIB)


def test_the_library_that_uses_its_reservation_is_named_with_the_line(record):
    # Two libraries reserve address space. The one that reserves less uses it, on a thread of its own. Stacks
    # are no arenas, whose pages would have lines.
    program = """
        import ctypes, mmap, threading, time
        NO_RESERVE, STACK, size = 0x4000, 0x20000, 200 << 20
        unused = mmap.mmap(-1, 4 << 30, mmap.MAP_PRIVATE | NO_RESERVE)
        library = ctypes.CDLL(None)
        library.mmap.restype = ctypes.c_void_p
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | STACK
        arena = library.mmap(None, ctypes.c_size_t(size), mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0)

        def fill():
            for offset in range(0, size, size // 20):
                ctypes.memset(arena + offset, 1, size // 20)
                time.sleep(0.03)

        def collect():
            worker = threading.Thread(target=fill)
            worker.start(), worker.join()

        collect()
        time.sleep(1)
    """
    said = finding(record(program, options=SAMPLED), "outside_heap")
    assert re.search(
        r"(ffi|ctypes)\S* uses (19\d|200) MiB .* main thread was in collect \(program.py:17\)", said
    )


def test_a_kill_is_explained_though_its_block_was_filled_after_the_last_reading(record):
    program = """
        import mmap, os, time
        def late(): return mmap.mmap(-1, 20 << 20, mmap.MAP_PRIVATE)
        if os.fork() == 0:
            block = late()
            time.sleep(0.5)
            block[::4096] = bytes(len(block) // 4096)
            os.kill(os.getpid(), 9)
        os.wait()
    """
    assert " is from late " in finding(record(program, options=SAMPLED), "killed")
