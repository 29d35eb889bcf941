"""Thread pools that plait knows only by how they behave: those of real engines, and one of the tests' own."""

import os
import sys
import textwrap

import pytest
from support.attaching import READ_ONLY, attached, in_both_ways, running
from support.plait import PROGRAMS, names, share_of
from support.shares import without_perf_events

pytestmark = pytest.mark.usefixtures("numpy_in_page_cache")

STYLES = ["scheduler", "pipe", "spinning", "new threads"]
# A thread's last moments and the edges of a call are known only to within a sample.
FEW_SAMPLES_S = 0.03

PRELUDE = """
import os
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # nvtx imports NumPy
import ctypes, nvtx, sys, threading, time, work

def load_pool(path, style=0):
    pool = work.load(path)
    pool.pool_submit.restype = ctypes.c_void_p
    pool.pool_collect.argtypes = [ctypes.c_void_p]
    pool.pool_run.argtypes = pool.pool_submit.argtypes = [ctypes.c_void_p, ctypes.c_double]
    pool.pool_run.restype = pool.pool_collect.restype = ctypes.c_double
    pool.pool_start(style)
    return pool
"""


@pytest.fixture
def own_pool(build):
    return build.library("own_pool.c")


def with_pool(program):
    return PRELUDE + textwrap.dedent(program)


def under(result, functions, *filters, metric="cpu"):
    """The time of the stacks that have all these functions."""
    rows = result.rows(
        "stacks", "--frames=mixed", "--metric", metric, *(f"--filter={text}" for text in filters)
    )
    return sum(row["value"] for row in rows if set(functions) <= set(names(row["frames"])))


def assert_has(result, seconds, *filters):
    """That the filters select 95% of this CPU time, but for what no sample covers, and no more than it."""
    unsampled = result.selected("thread=worker")["unsampled_s"]
    assert 0.95 * seconds - unsampled - FEW_SAMPLES_S < result.cpu(*filters) < 1.05 * seconds + FEW_SAMPLES_S


def assert_task_is_under(result, task, caller):
    whole = result.cpu(f"function={task}")
    assert whole > 0
    assert under(result, [caller, task]) > 0.95 * whole - FEW_SAMPLES_S


@pytest.mark.parametrize("engine", ["polars", "duckdb", "arrow", "jax", "onnxruntime", "tokenizers"])
def test_each_query_of_an_engine_gets_its_own_cpu_time(record, libraries_python, engine):
    result = record([libraries_python, PROGRAMS / "engines.py", engine], options=["--interval", "2ms"])
    used = result.answer
    recorded = {name: result.cpu(f"function={name}") for name in used}
    totals = result.totals

    assert sum(recorded.values()) > 0.95 * sum(used.values()) - totals["unsampled_s"]
    share = recorded["first"] / sum(recorded.values())
    unknown_share = totals["unsampled_s"] / sum(used.values())
    assert share == pytest.approx(used["first"] / sum(used.values()), abs=0.05 + unknown_share / 2)
    assert under(result, ["first", "[parallel]"]) > 0
    assert "contended_lock" not in {row["code"] for row in result.rows("summary")}
    if engine == "polars":  # its allocator starts threads past the wrapper of pthread_create
        assert "jemalloc_bg_thd" in {row["thread"] for row in result.rows("threads")}


@pytest.mark.parametrize("style", STYLES)
def test_an_unknown_pool_works_under_the_calling_line_and_range(record, own_pool, style):
    program = """
        pool = load_pool(sys.argv[1], int(sys.argv[2]))
        def first():
            with nvtx.annotate("first"): return pool.pool_run(pool.compute, 0.1)
        def second():
            with nvtx.annotate("second"): return pool.pool_run(pool.compute, 0.2)
        used = {"first": 0, "second": 0}
        for function in first, second, first, second: used[function.__name__] += function()
        work.answer(used)
        """
    result = record(with_pool(program), own_pool, str(STYLES.index(style)), options=["--interval", "2ms"])

    whole = result.selected("function=compute")
    for name, seconds in result.answer.items():
        under_both = under(result, [name, "compute"], f"range={name}")
        assert under_both > 0.95 * result.cpu("function=compute", f"during={name}") - FEW_SAMPLES_S
        assert under_both / whole["cpu_s"] == share_of(
            seconds / sum(result.answer.values()), whole["samples"]
        )
    frames = names(result.stacks("function=compute", "range=first")[0])
    assert frames[:2] == ["<module>", "first"]
    assert frames[frames.index("pool_run") :][:4] == ["pool_run", "[parallel]", "work", "compute"]
    assert result.warnings == []


def test_threads_that_are_too_short_for_a_sample_each(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1], 3)
        def call(): return sum(pool.pool_run(pool.compute, 0.003) for _ in range(100))
        call()
        """
    result = record(with_pool(program), own_pool)

    assert under(result, ["call", "compute"]) > 0.95 * result.cpu("function=compute") > 0


def test_background_threads_of_the_same_library_stay_on_their_own(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1])
        pool.start_background_threads()
        def call(): return pool.pool_run(pool.compute, 0.4)
        work.answer(call())
        """
    result = record(with_pool(program), own_pool)

    assert_has(result, result.answer, "function=call", "thread=worker")
    # Until its first sleep, a thread could be a worker.
    assert result.cpu("thread=own-*", "function=[parallel]") < FEW_SAMPLES_S < result.cpu("thread=own-*")


def test_workers_that_never_sleep_are_told_from_a_thread_that_is_always_busy(record, own_pool):
    program = """
        import pathlib, signal
        pool = load_pool(sys.argv[1], 2)
        pool.start_busy_thread()
        def least_cpu_of_others():
            tasks = [task for task in os.listdir("/proc/self/task") if int(task) != os.getpid()]
            clocks = [pathlib.Path("/proc/self/task", task, "schedstat").read_text() for task in tasks]
            return min(int(clock.split()[0]) for clock in clocks) / 1e9
        def call(): pool.pool_run(pool.compute, 0.2)
        signal.alarm(200)  # these threads must not outlive a test that has failed
        while least_cpu_of_others() < 0.4: time.sleep(0.02)
        call()
        """
    result = record(with_pool(program), own_pool)

    assert under(result, ["call", "compute"]) > 0.95 * result.cpu("function=compute") - FEW_SAMPLES_S > 0.1
    assert result.cpu("thread=own-busy", "function=call") < FEW_SAMPLES_S


def test_work_is_under_the_call_that_submitted_it_and_not_the_one_that_waits(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1])
        def submit():
            with nvtx.annotate("submit"): return pool.pool_submit(pool.compute, 0.3)
        def collect(job): return pool.pool_collect(job)
        work.until_others_block()
        job = submit()
        work.spin(0.1)
        work.answer(collect(job))
        """
    result = record(with_pool(program), own_pool)

    assert_has(result, result.answer, "thread=worker", "function=submit", "range=submit")


def test_the_call_that_collects_the_result_may_wait_twice(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1])
        pool.pool_collect_in_two_steps.argtypes = [ctypes.c_void_p]
        def submit(): return pool.pool_submit(pool.compute_in_two_steps, 0.2)
        def collect(job): pool.pool_collect_in_two_steps(job)
        work.until_others_block()
        collect(submit())
        """
    result = record(with_pool(program), own_pool)

    assert_task_is_under(result, "compute_in_two_steps", "submit")


def test_a_call_that_starts_a_thread_gets_the_work_and_not_the_call_before_it(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1])
        def first(): pool.pool_submit(pool.compute, 0.1)
        def second(): pool.pool_submit_from_new_thread(pool.compute_with_company, ctypes.c_double(0.1))
        for count, call in enumerate([first, second]):
            work.until_others_block()
            call()
            while ctypes.c_int.in_dll(pool, "finished_jobs").value == count: time.sleep(0.01)
        """
    result = record(with_pool(program), own_pool)

    assert_task_is_under(result, "compute", "first")
    assert_task_is_under(result, "compute_with_company", "second")


def test_a_worker_that_waits_for_others_stands_for_a_caller_that_has_left(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1], 3)
        pool.pool_start_dispatcher()
        def call(): pool.pool_dispatch()
        work.until_others_block()
        for count in range(30):
            call()
            while ctypes.c_int.in_dll(pool, "finished_jobs").value == count: time.sleep(0.01)
        """
    result = record(with_pool(program), own_pool, options=["--interval", "2ms"])

    # On a crowded CPU a job may end before the dispatcher has begun to wait for it.
    assert under(result, ["call", "compute"]) > 0.3 * result.cpu("function=compute") > 0


@pytest.mark.parametrize("semaphores", ["static", "heap"])
def test_a_function_that_ends_in_its_wait_is_still_in_the_library(record, build, semaphores):
    program = """
        pool = ctypes.CDLL(sys.argv[1])
        def first(): pool.tail_run(pool.first_task)
        def second(): pool.tail_run(pool.second_task)
        pool.tail_start(sys.argv[2] == "heap")
        pool.tail_run(ctypes.CFUNCTYPE(None)(lambda: work.spin(0.05)))  # this shows that there is a worker
        for call in first, second, first, second: call()
        """
    result = record(with_pool(program), build.library("tail_pool.c", "-foptimize-sibling-calls"), semaphores)

    assert_task_is_under(result, "first_task", "first")
    assert_task_is_under(result, "second_task", "second")
    assert result.warnings == []


def test_a_function_that_ends_in_its_wake_is_still_in_the_library(record, build):
    program = """
        pool = ctypes.CDLL(sys.argv[1])
        def first(): pool.tail_submit(pool.first_task)
        def second(): pool.tail_submit(pool.second_task)
        pool.tail_start(False)
        pool.tail_run(ctypes.CFUNCTYPE(None)(lambda: work.spin(0.05)))
        for call in first, second:
            work.until_others_block()
            call()
            pool.tail_collect()
        """
    result = record(with_pool(program), build.library("tail_pool.c", "-foptimize-sibling-calls"))

    assert_task_is_under(result, "first_task", "first")
    assert_task_is_under(result, "second_task", "second")


def test_two_callers_at_once_are_not_guessed(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1])
        def first(): pool.pool_run(pool.compute_with_company, 0.3)
        def second(): pool.pool_run(pool.compute, 0.3)
        work.until_others_block()  # a thread that sleeps before it has ever waited for work is a timer
        other = threading.Thread(target=first)
        other.start()
        while not pool.pool_count_jobs(): time.sleep(0.01)
        second()
        other.join()
        """
    result = record(with_pool(program), own_pool)

    assert result.cpu("function=[ambiguous caller]") > 0.3
    assert under(result, ["second", "compute_with_company"]) < FEW_SAMPLES_S
    assert under(result, ["first", "compute"]) < FEW_SAMPLES_S
    assert [code for code, _ in result.warnings] == ["ambiguous_caller"]
    for mode in "python", "user", "user-plus-one":
        totals = {row["function"]: row["total"] for row in result.rows("hotspots", "--frames", mode)}
        assert totals["[ambiguous caller]"] == pytest.approx(result.cpu("function=[ambiguous caller]"))


def test_two_unfinished_calls_of_one_thread_are_not_guessed(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1], 1)
        def submit(task): return pool.pool_submit(task, 0.2)
        def first(): return submit(pool.compute)
        def second(): return submit(pool.compute_with_company)
        def both():
            jobs = [first(), time.sleep(0.005), second()]
            return pool.pool_collect(jobs[2]) + pool.pool_collect(jobs[0])
        work.until_others_block()
        pool.pool_collect(submit(pool.nap))
        work.until_others_block()
        with nvtx.annotate("both"): both()
        """
    result = record(with_pool(program), own_pool)

    assert under(result, ["first", "compute_with_company"]) < FEW_SAMPLES_S
    assert under(result, ["second", "compute"]) < FEW_SAMPLES_S
    assert under(result, ["both", "[ambiguous caller]"], "range=both") > 0.1
    assert "ambiguous_caller" in dict(result.warnings)


def test_idle_threads_are_no_callers_even_inside_the_library(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1])
        for target in [threading.Event().wait] * 200 + [pool.pool_listen]:
            threading.Thread(target=target, daemon=True).start()
        def call(): return pool.pool_run(pool.compute, 0.3)
        work.until_others_block()
        time.sleep(0.15)  # the workers rest while one thread waits in their library
        work.answer(call())
        """
    result = record(with_pool(program), own_pool)

    assert_has(result, result.answer, "thread=worker", "function=call")
    assert result.warnings == []


def test_a_worker_may_run_python_or_call_another_pool(record, build, own_pool):
    program = """
        pool, inner_pool, team = load_pool(sys.argv[1]), load_pool(sys.argv[2]), work.load(sys.argv[3])
        @ctypes.CFUNCTYPE(None, ctypes.c_double)
        def callback(seconds):
            with nvtx.annotate("inner"): work.spin(seconds)
        def call(task):
            work.until_others_block()
            with nvtx.annotate("outer"): pool.pool_run(task, 0.15)
        for task in callback, inner_pool.pool_compute, team.even: call(task)
        """
    others = build.library("own_pool.c", name="libinner.so"), build.library("team.c", "-fopenmp")
    result = record(with_pool(program), own_pool, *others, env={**os.environ, "OMP_WAIT_POLICY": "passive"})

    for part in "function=callback", "module=libinner.so", "module=libteam.so":
        assert (
            under(result, ["call"], part, "range=outer") > 0.95 * result.cpu(part) - FEW_SAMPLES_S > 0.05
        ), part
    assert under(result, ["call"], "range=inner") > 0.95 * result.cpu("function=callback") - FEW_SAMPLES_S


def test_a_job_of_an_executor_is_a_caller_under_its_submitter(record, own_pool):
    program = """
        from concurrent.futures import ThreadPoolExecutor
        pool = load_pool(sys.argv[1])
        def job(): return pool.pool_run(pool.compute, 0.2)
        def submit(executor):
            with nvtx.annotate("submit"): return executor.submit(job).result()
        with ThreadPoolExecutor() as executor: work.answer(submit(executor))
        """
    result = record(with_pool(program), own_pool)

    assert_has(result, result.answer, "thread=worker", "function=submit", "range=submit")


def test_a_wait_in_a_task_is_under_the_line_and_a_wait_for_work_is_idle(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1])
        def call():
            with nvtx.annotate("call"): pool.pool_run(pool.nap, 0.2)
        for _ in range(2):
            work.until_others_block()
            call()
        """
    result = record(with_pool(program), own_pool)

    rows = result.rows("waits", "--filter=thread=worker")
    assert {row["idle"] for row in rows if row["wait_kind"] == "sleep"} == {False}
    assert {row["idle"] for row in rows if row["object"].startswith("condition variable")} == {True}
    in_task = under(result, ["nap"], metric="wait")
    assert (
        under(result, ["call", "nap"], "range=call", metric="wait") == pytest.approx(in_task)
        and in_task > 0.7
    )


def test_a_wait_for_a_semaphore_within_a_task_is_under_the_line(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1])
        def call(): pool.pool_run(pool.meet, 0.5)
        work.until_others_block()
        call()
        """
    result = record(with_pool(program), own_pool)

    in_task = under(result, ["meet", "[lock wait]"], metric="wait")
    assert under(result, ["call", "meet", "[lock wait]"], metric="wait") == in_task > 0
    rows = result.rows("waits", "--filter=thread=worker")
    waiting_for_work = {row["function"] for row in rows if row["object"].startswith("condition variable")}
    assert "take_job" in waiting_for_work and "call" not in waiting_for_work


def test_spinning_is_not_effective(record, own_pool):
    program = """
        pool = load_pool(sys.argv[1])
        for task in pool.spin_politely, pool.compute: pool.pool_run(task, 0.2)
        """
    result = record(with_pool(program), own_pool, options=["--interval", "2ms"])

    spinning = result.selected("function=spin_politely")
    assert spinning["spin_s"] > 0.3 * spinning["cpu_s"] > 0
    assert result.selected("function=compute")["spin_s"] < FEW_SAMPLES_S


def assert_workers_are_under_the_call(script, own_pool, way, before=()):
    program = """
        pool = load_pool(sys.argv[1])
        pool.start_background_threads()
        def call(): pool.pool_run(pool.compute, 0.5)
        print(flush=True)
        input()
        work.until_others_have_run(sum(os.times()[:2]) - time.thread_time() + 0.1)
        call()
        print(flush=True)
        input()
        """
    with running([sys.executable, script(with_pool(program)), own_pool]) as target:  # noqa: SIM117
        with attached(target.pid, *way, before=before) as result:
            print(file=target.stdin, flush=True)
            target.stdout.readline()

    workers = result.selected("thread=worker")
    sampled = workers["cpu_s"] - workers["unsampled_s"]
    assert result.cpu("thread=worker", "function=call") > 0.9 * sampled - FEW_SAMPLES_S > 0
    assert result.cpu("thread=own-*", "function=call") < FEW_SAMPLES_S


@in_both_ways
def test_a_pool_from_before_an_attach(script, own_pool, way):
    assert_workers_are_under_the_call(script, own_pool, way)


def test_samples_without_native_frames_are_under_the_caller_too(script, build, own_pool):
    assert_workers_are_under_the_call(script, own_pool, READ_ONLY, before=without_perf_events(build))
