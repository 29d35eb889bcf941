"""Shares are true whatever the program's rhythm. tests/heavy/test_many_loops.py tries many more loops."""

import sys

import pytest
from support.plait import require_perf_events, share_of
from support.shares import WAYS, launch, record_loops, standard_errors, unfair, without_perf_events

# Four equal parts in a thread of their own. The arguments are the lengths of a part and of a round.
PACED_BY_THE_CLOCK = """
    import sys, threading, time, work

    part_s, round_s = map(float, sys.argv[1:])
    for name in "abcd":
        exec(f'''def part_{name}():
            end = time.monotonic() + part_s
            while time.monotonic() < end:
                pass''')
    spent = dict.fromkeys([part_a, part_b, part_c, part_d], 0)

    def rounds():
        while time.thread_time() < 0.8:
            time.sleep(round_s - (time.monotonic() - 0.0005) % round_s)
            for part in spent:
                spent[part] += work.timed(part)

    thread = threading.Thread(target=rounds)
    thread.start()
    thread.join()
    work.answer({part.__name__: seconds for part, seconds in spent.items()})
"""


def assert_true_shares(result, prefix):
    sampled = result.selected(f"function={prefix}*")
    total = sum(result.answer.values())
    assert sampled["cpu_s"] == pytest.approx(total, rel=0.15)
    for name, seconds in result.answer.items():
        share = result.cpu(f"function={name}") / sampled["cpu_s"]
        assert share == share_of(seconds / total, sampled["samples"])


@pytest.mark.parametrize("way", WAYS)
def test_drawn_loops(build, way):
    first = 100 + 4 * WAYS.index(way)
    result = record_loops(build, way, range(first, first + 4), cpu_seconds=0.6)

    # Other tests overload the machine, and the ticks alone then cannot be fair. The result must say so.
    is_excused = way == "ticks" and "uneven_samples" in dict(result.all_warnings)
    assert not unfair(standard_errors(result)) or is_excused


def test_a_loop_that_keeps_between_the_ticks(record):
    require_perf_events()
    assert_true_shares(record(PACED_BY_THE_CLOCK, "0.0005", "0.02"), "part_")


def test_without_perf_events_such_a_loop_gets_a_warning(build, script):
    result = launch(
        [sys.executable, script(PACED_BY_THE_CLOCK), "0.0005", "0.02"], without_perf_events(build)
    )

    assert "perf_event_open" in dict(result.all_warnings)["uneven_samples"]
    assert result.totals["cpu_s"] > 0.8


# Each argument is the statement that one part repeats. A round is a whole number of ticks at any usual rate.
CALLS_PACED_BY_THE_CLOCK = """
    import os, socket, sys, time, work

    zero, buffer = os.open("/dev/zero", os.O_RDONLY), bytearray(1 << 20)
    for number, statement in enumerate(sys.argv[1:]):
        exec(f'''def part_{number}():
            end = time.monotonic() + 0.001
            while time.monotonic() < end:
                {statement}''')
    spent = {function: 0 for name, function in globals().items() if name.startswith("part_")}
    while time.thread_time() < 1:
        time.sleep(0.02 - time.monotonic() % 0.02)
        for part in spent:
            spent[part] += work.timed(part)
    work.answer({part.__name__: seconds for part, seconds in spent.items()})
"""
LONG_CALL = "os.readv(zero, [buffer])"


def test_system_calls_that_keep_step_with_the_ticks(record):
    require_perf_events()
    result = record(CALLS_PACED_BY_THE_CLOCK, LONG_CALL, "os.read(zero, 1)", "os.stat('/')", "pass")

    assert_true_shares(result, "part_")


def test_long_system_calls_need_no_perf_events_and_end_in_their_own_function(build, script):
    command = [sys.executable, script(CALLS_PACED_BY_THE_CLOCK), LONG_CALL, LONG_CALL, LONG_CALL]
    result = launch(command, without_perf_events(build))
    hottest = result.rows("hotspots", "--frames", "native")[0]

    assert "readv" in hottest["function"] and hottest["module"].startswith("libc")
    assert_true_shares(result, "part_")


def test_runs_of_tiny_calls_and_a_long_call_among_them(record):
    """In such a run the wrappers jump to the calls, and do not see them return."""
    require_perf_events()
    result = record("""
        import os, time, work

        zero = os.open("/dev/zero", os.O_RDONLY)
        def part_tiny():
            for _ in range(4000):
                os.read(zero, 1)
        def part_mixed():
            for size in [*[1] * 30, 1 << 22] * 8:
                os.read(zero, size)
        def part_bytecode():
            for _ in range(100_000):
                pass

        spent = dict.fromkeys([part_tiny, part_mixed, part_bytecode], 0)
        while time.thread_time() < 2:
            time.sleep(0.004 - time.monotonic() % 0.004)
            for part in spent:
                spent[part] += work.timed(part)
        work.answer({part.__name__: seconds for part, seconds in spent.items()})
    """)

    assert_true_shares(result, "part_")


def test_a_call_that_works_in_both_modes_is_sampled_whole_and_once(record):
    require_perf_events()
    result = record(CALLS_PACED_BY_THE_CLOCK, "socket.getaddrinfo(b'127.0.0.1', b'http')", "pass")

    assert_true_shares(result, "part_")
    assert result.totals["interval_s"] > 0.0033


def test_samples_go_on_after_a_jump_out_of_a_call(record, build):
    result = record([build.program("jump_out_of_call.c")])

    assert result.cpu("function=compute") > 0.8 * result.totals["cpu_s"]


def test_sampled_calls_keep_their_results_and_errors(record):
    result = record("""
        import ctypes, errno, os, subprocess, time, work

        libc, wrong = ctypes.CDLL(None, use_errno=True), 0
        zero, byte = os.open("/dev/zero", os.O_RDONLY), ctypes.create_string_buffer(1)
        while time.thread_time() < 0.5:
            subprocess.run("true")
            for _ in range(2000):
                wrong += (libc.rmdir(b"/no/such/folder"), ctypes.get_errno()) != (-1, errno.ENOENT)
                wrong += (libc.read(zero, byte, 1), ctypes.get_errno()) != (1, errno.ENOENT)
        work.answer(wrong)
    """)

    assert result.answer == 0
    assert result.cpu("function=*rmdir*") > 0


def test_a_loop_that_never_sleeps_and_is_as_long_as_the_interval(record):
    require_perf_events()
    result = record("""
        import time, work

        for name in "abcd":
            exec(f'''def part_{name}(end):
                while time.monotonic() < end:
                    pass''')
        spent = dict.fromkeys([part_a, part_b, part_c, part_d], 0)
        while time.thread_time() < 2:
            for part in spent:
                spent[part] += work.timed(part, (time.monotonic() // 0.001 + 1) * 0.001)
        work.answer({part.__name__: seconds for part, seconds in spent.items()})
    """)

    assert_true_shares(result, "part_")


SHORT_JOBS = """
    import os, sys, threading, time, work

    def burn(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            pass

    def job_short():
        burn(0.001)

    def job_long():
        burn(0.003)

    results, report = os.pipe()
    def serve(job):
        os.write(report, b"%12.6f" % work.timed(job))

    spent = {job_short: 0, job_long: 0}
    for turn in range(600):
        job = job_long if turn % 2 else job_short
        if sys.argv[1] == "threads":
            thread = threading.Thread(target=serve, args=(job,))
            thread.start()
            thread.join()
        elif os.fork():
            os.wait()
        else:
            serve(job)
            os._exit(0)
        spent[job] += float(os.read(results, 12))
    work.answer({job.__name__: seconds for job, seconds in spent.items()})
"""


def check_short_jobs(record, runners):
    result = record(SHORT_JOBS, runners)
    total = sum(result.answer.values())

    if "uneven_samples" in dict(result.all_warnings):
        assert result.cpu("function=job_*") > total / 2
    else:
        assert_true_shares(result, "job_")


def test_work_in_threads_that_are_shorter_than_an_interval(record):
    check_short_jobs(record, "threads")


def test_short_threads_hold_the_gil_under_their_functions(record):
    result = record(SHORT_JOBS, "threads")
    held = {row["function"]: row["held_s"] for row in result.rows("gil")}

    assert held["burn"] > 0.9 * result.cpu("function=burn")
