"""Python threads that get another name after their start."""

import sys

import pytest
from support import interpreters
from support.attaching import in_both_ways, record_from_gate


def threads_of(result, *options):
    return {row["thread"] for row in result.rows("hotspots", "--group-by", "thread", *options)}


@pytest.mark.parametrize("version", ["2.7", "3.8", "3.12", "3.14t"])
def test_a_thread_has_the_name_that_it_was_given_later(record, version):
    source = """
        import threading

        def compute():
            for _ in range(60):
                sum(range(500000))

        def rename_and_compute(name):
            threading.current_thread().name = name
            compute()

        def compute_once_renamed():
            renamed.wait()
            compute()

        renamed = threading.Event()
        by_itself = threading.Thread(target=rename_and_compute, args=("reader",))
        by_another = threading.Thread(target=compute_once_renamed)
        by_itself.start()
        by_another.start()
        by_another.name = "writer"
        renamed.set()
        by_itself.join()
        by_another.join()
        rename_and_compute("conductor")
    """
    result = record(source, python=interpreters.find(version))

    assert threads_of(result, "--filter=function=compute") == {"reader", "writer", "conductor"}
    assert "thread_renamed" not in dict(result.warnings)


@pytest.mark.parametrize("version", ["2.7", "3.8", "3.11", "3.12", "3.13", "3.14t"])
def test_a_name_given_at_the_very_end_counts(record, version):
    source = """
        import os, threading, time

        def compute(name):
            for _ in range(30):
                sum(range(500000))
            if name:
                threading.current_thread().name = name

        kept = threading.Thread(target=compute, args=("finished",))
        kept.start()
        threading.Thread(target=compute, args=(None,), name="forgotten").start()
        # These take the memory of the Thread that is freed. join() would return before a thread's very end.
        while len(os.listdir("/proc/self/task")) > 1:
            others = [threading.Thread(name="never started") for _ in range(20)]
            time.sleep(0.001)
    """
    result = record(source, python=interpreters.find(version))

    assert threads_of(result, "--filter=function=compute") == {"finished", "forgotten"}


def test_a_thread_that_only_waits_has_its_later_name(record):
    result = record("""
        import threading, time

        def doze():
            threading.current_thread().name = "sleeper"
            for _ in range(30):
                time.sleep(0.01)

        threading.Thread(target=doze).start()
    """)

    assert threads_of(result, "--metric=wait", "--filter=function=doze") == {"sleeper"}


def test_a_thread_with_a_name_for_each_job_has_the_last_and_a_warning(record):
    result = record("""
        import threading, work
        for job in range(3):
            threading.current_thread().name = f"job {job}"
            work.spin(0.3)
    """)

    assert threads_of(result, "--filter=function=spin") == {"job 2"}
    assert "last name" in dict(result.warnings)["thread_renamed"]


def test_a_forked_childs_thread_keeps_the_name_of_a_main_thread(record):
    result = record("""
        import os, threading, work

        def fork():
            if os.fork() == 0:
                work.spin(0.2)
                os._exit(0)
            os.wait()

        threading.Thread(target=fork).start()
    """)

    assert threads_of(result, "--filter=function=spin") == {"MainThread"}


@in_both_ways
def test_a_name_that_changes_while_plait_is_attached(script, way):
    program = script("""
        import threading, work
        work.spin(0.2)
        threading.current_thread().name = "conductor"
        work.spin(1)
    """)
    result = record_from_gate([sys.executable, program], way)

    assert threads_of(result, "--filter=function=spin") == {"conductor"}
