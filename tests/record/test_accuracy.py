"""Programs that time their own parts get the same shares from plait, and the kernel's total."""

import os
import subprocess
import sys

import pytest
from support.plait import PLAIT, Recording, has_perf_events, share_of

INTERVALS = ["4ms", "1ms"]
# It is plait that opens a thread's perf event, so the program first lets it arrive.


@pytest.mark.parametrize("interval", INTERVALS)
def test_shares_of_bytecode_native_code_system_calls_and_a_child(record, build, interval):
    result = record(
        """
        import os, resource, sys, time, work

        def bytecode():
            work.spin(0.8)

        def native():
            work.load(sys.argv[1]).burn(work.seconds(0.4))

        def system_calls():
            zero, buffer = os.open("/dev/zero", os.O_RDONLY), bytearray(1 << 18)
            end = time.thread_time() + 0.6
            while time.thread_time() < end:
                os.readv(zero, [buffer])

        def child():
            work.spin(0.3)
            os._exit(0)

        parts = {part.__name__: work.timed(part) for part in (bytecode, native, system_calls)}
        usage = os.wait4(os.fork() or child(), 0)[2]
        parts["child"] = usage.ru_utime + usage.ru_stime
        work.answer([parts, time.process_time() + parts["child"]])
        os._exit(0)
        """,
        build.library("burn.c"),
        options=["--interval", interval],
    )
    parts, kernels_total = result.answer
    totals = result.totals

    assert totals["cpu_s"] == pytest.approx(kernels_total, rel=0.02)
    assert not any(totals["lost"].values())
    for name, seconds in parts.items():
        assert result.cpu(f"function={name}") / totals["cpu_s"] == share_of(
            seconds / kernels_total, totals["samples"]
        )


@pytest.mark.parametrize("interval", INTERVALS)
def test_kernel_time_is_not_charged_to_user_code_between_the_calls(record, build, interval):
    result = record(
        """
        import ctypes, os, sys, work
        alternate = work.load(sys.argv[1]).alternate
        alternate.restype = ctypes.c_double
        work.answer(alternate(os.open("/dev/zero", os.O_RDONLY), work.seconds(2)))
        """,
        build.library("burn.c"),
        options=["--interval", interval],
    )
    both = result.selected("function=alternate")

    assert result.cpu("function=in_user_mode") / both["cpu_s"] == share_of(result.answer, both["samples"])


@pytest.mark.parametrize("interval", INTERVALS)
def test_each_native_thread_gets_what_its_own_clock_says(record, build, interval):
    result = record([build.program("native_threads.c")], options=["--interval", interval])
    reported = {row["thread"]: row["self"] for row in result.rows("hotspots", "--group-by", "thread")}

    for name, seconds in result.answer.items():
        assert reported[name] == pytest.approx(seconds, rel=0.02, abs=0.002)
    for name in ("blocked", "born-blocked"):
        assert result.cpu(f"thread={name}", "function=steady") > 0.3
    # Behind libc's back the signal truly is blocked: that time has no stack, rather than a wrong one.
    assert result.cpu("thread=blocked-raw", "function=[unsampled]") > 0.39


def test_short_threads_are_sampled_and_their_total_is_true(record):
    result = record("""
        import os, threading, time, work

        def brief():
            work.spin(0.002)

        for _ in range(300):
            thread = threading.Thread(target=brief)
            thread.start()
            thread.join()
        work.answer(time.process_time())
        os._exit(0)
    """)

    assert result.totals["threads"] == 301
    assert result.totals["cpu_s"] == pytest.approx(result.answer, rel=0.02)
    assert result.selected("function=brief")["samples"] >= 20


@pytest.mark.parametrize("depth, marker", [(5000, False), (12000, True)])
def test_hard_samples_are_kept_so_the_split_stays_true(record, depth, marker):
    result = record(f"""
        import sys, work
        sys.setrecursionlimit(20000)

        def deep(levels):
            return deep(levels - 1) if levels else work.timed(work.spin, 0.4)

        def plain():
            return work.timed(work.spin, 0.4)

        exec("def " + "long" * 1000 + "(): return work.timed(work.spin, 0.4)")
        work.answer([deep({depth}), plain(), globals()["long" * 1000]()])
    """)
    spun = result.selected("function=spin")

    for name, seconds in zip(["deep", "plain", "longlong*..."], result.answer):
        share = result.cpu("function=spin", f"function!={name}") / spun["cpu_s"]
        assert 1 - share == share_of(seconds / sum(result.answer), spun["samples"])
    assert (result.cpu("function=[truncated]") > 0.3) == marker


@pytest.mark.parametrize("interval, seconds", [("100us", 0.0001), ("1ms", 0.001), ("20ms", 0.02)])
def test_the_interval_is_the_one_achieved(record, interval, seconds):
    if seconds < 0.01 and not has_perf_events():
        pytest.skip("this kernel does not permit perf events")
    program = f"import work; work.until_plait_reads(); work.spin({max(1, 150 * seconds)})"
    result = record(program, options=["--interval", interval])
    totals = result.totals

    assert totals["interval_s"] == pytest.approx(totals["cpu_s"] / totals["samples"], rel=0.1)
    assert totals["interval_s"] == pytest.approx(seconds, rel=0.5) or result.warnings[0][0] == "interval"


def test_a_kernel_that_refuses_perf_and_memory_reads_still_gives_stacks_and_says_so(build, script):
    program = script("import work; work.spin(0.6)")
    command = [
        build.program("without_calls.c"),
        PLAIT,
        "record",
        "-q",
        "-o",
        "r.plait",
        "--interval",
        "200us",
    ]
    subprocess.run([*command, sys.executable, program], check=True)
    result = Recording("r.plait")

    assert result.totals["interval_s"] >= 0.0009
    assert [code for code, _ in result.warnings] == ["interval"]
    assert result.cpu("function=spin") == pytest.approx(0.6, abs=0.05)
    doctor = subprocess.run([command[0], PLAIT, "doctor"], capture_output=True, text=True, check=True)
    assert "limited perf events" in doctor.stdout and "perf_event_paranoid" in doctor.stdout


def test_samples_lost_to_a_full_ring_are_counted_and_their_time_kept(record, build):
    result = record(
        """
        import os, signal, sys, time, work
        library = work.load(sys.argv[1])
        os.kill(os.getppid(), signal.SIGSTOP)
        library.descend(250, work.seconds(1.5))
        os.kill(os.getppid(), signal.SIGCONT)
        work.spin(0.3)
        work.answer(time.process_time())
        os._exit(0)
        """,
        build.library("burn.c"),
    )
    totals = result.totals

    assert totals["lost"]["samples"] > 20
    assert "lost_samples" in dict(result.warnings)
    assert totals["cpu_s"] == pytest.approx(result.answer, rel=0.02)
    assert totals["unsampled_s"] > 0.5


def test_resident_size_follows_the_program(record):
    result = record("""
        import time
        time.sleep(0.4)
        block = b"x" * (200 << 20)
        time.sleep(0.6)
        del block
        time.sleep(0.6)
    """)
    report = result.report("timeline", "--metric", "rss")
    sizes = [row["value"] for row in report["rows"] if row["value"]]

    assert report["unit"] == "bytes"
    assert max(sizes) - sizes[-1] == pytest.approx(200 << 20, rel=0.03)
    assert os.sysconf("SC_PAGESIZE") < sizes[-1] < 50 << 20


def test_time_that_ticks_missed_on_a_shared_core_is_not_given_to_a_later_function(record):
    result = record(
        """
        import os, subprocess, time
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        rival = subprocess.Popen(["sh", "-c", "while :; do :; done"])
        for i in range(20):
            exec(f'''
        def part{i}():
            end = time.thread_time() + 0.1
            while time.thread_time() < end:
                sum(range(5000))
        part{i}()''')
        rival.kill()
        """,
        options=["--no-children"],
    )
    parts = [row["total"] for row in result.rows("hotspots") if row["function"].startswith("part")]

    assert max(parts) < 0.15
    assert sum(parts) + result.totals["unsampled_s"] > 1.95


def test_system_calls_on_a_shared_core_keep_their_time(record):
    """Each reading of the CPU clock lets the scheduler take the thread off the core before the next tick."""
    result = record(
        """
        import os, subprocess, time
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        rival = subprocess.Popen(["sh", "-c", "while :; do :; done"])
        zero, buffer = os.open("/dev/zero", os.O_RDONLY), bytearray(1 << 18)
        def system_calls():
            while time.thread_time() < 2:
                os.readv(zero, [buffer])
        system_calls()
        rival.kill()
        """,
        options=["--no-children"],
    )

    assert result.cpu("function=system_calls") > 0.85 * result.totals["cpu_s"]


def test_one_long_system_call_gets_all_of_its_time(record):
    result = record("""
        import mmap, work

        def populate():
            map_populate = 0x8000
            mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE | map_populate)

        work.spin(0.05)
        work.answer(work.timed(populate))
    """)

    assert result.cpu("function=populate") == pytest.approx(result.answer, abs=0.03)
    assert max(row["value"] for row in result.rows("timeline", "--bin", "50ms")) < 0.07


def test_threads_of_a_few_ticks_keep_the_time_after_their_last_sample(record):
    result = record("""
        import threading, work
        for _ in range(100):
            thread = threading.Thread(target=work.spin, args=(0.015,), name="request")
            thread.start()
            thread.join()
    """)

    assert result.cpu("thread=request", "function=[unsampled]") < 0.08 * result.cpu("thread=request")


def test_a_thread_that_plait_never_saw_is_not_charged_to_the_main_one(record):
    result = record(
        """
        import ctypes, sys, work
        libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
        job = ctypes.CFUNCTYPE(None)(lambda: work.spin(0.3))
        # A look-up in the library itself passes over plait's wrapper.
        ctypes.CDLL("libpthread.so.0").pthread_create(ctypes.byref(thread), None, job, None)
        libc.pthread_join(thread, None)
        """
    )

    assert result.cpu("thread=[other threads]") == pytest.approx(0.3, abs=0.03)
