"""Processes and threads that name themselves, with setproctitle or prctl."""

import json
import shutil
import textwrap

import pytest
from support import interpreters
from support.attaching import attached, in_both_ways, running
from support.plait import plait, wait_until

PRELUDE = """
import ctypes, os, sys, threading, work

def set_kernel_name(name):
    ctypes.CDLL("libc.so.6").prctl(15, name.encode(), 0, 0, 0)

def in_child(function, *arguments):
    if os.fork() == 0:
        function(*arguments)
        os._exit(0)
    os.wait()

def in_thread(function, *arguments, **keywords):
    thread = threading.Thread(target=function, args=arguments, **keywords)
    thread.start()
    thread.join()
"""
LET_PLAIT_ATTACH = "ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)"


def program(source):
    return PRELUDE + textwrap.dedent(source)


def title_so_far(result):
    """Of the only process, which need not have used any CPU."""
    answer = plait("query", result.path, "SELECT DISTINCT process FROM threads", "--format=json").stdout
    return {row["process"] for row in json.loads(answer)["rows"]}


def processes(result, *options):
    return {row["process"] for row in result.rows("hotspots", "--group-by=process", *options)}


def threads(result, *options):
    return {row["thread"] for row in result.rows("threads", *options)} - {"[other threads]"}


def test_each_process_has_its_title_however_briefly_it_lives(record, libraries_python):
    source = """
        import time
        from setproctitle import setproctitle

        def worker(title, seconds):
            setproctitle(title)
            work.spin(seconds)
            work.answer(time.process_time())

        setproctitle("shop: master [a/b]")
        in_child(worker, "shop:brief", 0.002)
        in_child(worker, "shop:scheduler", 0.3)
    """
    result = record(program(source), python=libraries_python)

    assert processes(result) - {"[other processes]"} == {"shop: master [a/b]", "shop:brief", "shop:scheduler"}
    assert result.cpu("process=shop:scheduler") == pytest.approx(result.answer, abs=0.05)
    assert threads(result) == {"MainThread"} and "process_renamed" not in dict(result.warnings)


def test_secrets_in_titles_are_masked(record, libraries_python):
    source = """
        from setproctitle import setproctitle
        secret = "hunt" + "er2"
        in_child(setproctitle, f"loader --password {secret}")
        in_child(setproctitle, f"pg://me:{secret}@db/shop")
        in_child(setproctitle, "x" * 479 + f" pg://me:{secret}@db/shop")
        in_thread(set_kernel_name, f"pg://me:{secret}@db")
    """
    result = record(program(source), python=libraries_python)

    assert {"loader --password ***", "pg://me:***@db/shop", "x" * 479 + " pg://"} <= processes(result)
    assert "pg://" in threads(result) and b"hunter2" not in result.path.read_bytes()


def test_what_is_no_title_leaves_the_name(record, libraries_python):
    source = """
        from setproctitle import getproctitle
        getproctitle()  # joins the words of the command line
        work.spin(0.1)
        os.execv(sys.argv[1], ["another", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"])
    """
    result = record(program(source), shutil.which("sh"), python=libraries_python)

    assert processes(result) - {"[other processes]"} == {"python", "another"}


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_names_from_prctl(record, version):
    source = """
        def name_and_start_another(name):
            set_kernel_name(name)
            in_thread(work.spin, 0.01, name="inheriting")

        in_thread(name_and_start_another, "reader")
        in_thread(name_and_start_another, "writer", name="first name")
        in_thread(in_child, work.spin, 0.01, name="forking")
        in_child(set_kernel_name, "helper")
        in_thread(work.spin, 0.01, name="a name too long for the kernel")
        renamed = threading.Event()
        thread = threading.Thread(target=lambda: renamed.wait() and work.spin(0.15), name="before")
        thread.start()
        thread.name = "after"
        renamed.set()
        thread.join()
        work.until_others_block()
    """
    result = record(program(source), python=interpreters.find(version))

    assert processes(result) - {"[other processes]"} == {"python", "helper"}
    assert threads(result) == {
        "after",
        "MainThread",
        "reader",
        "writer",
        "inheriting",
        "forking",
        "a name too long for the kernel",
    }


@in_both_ways
def test_titles_and_names_while_plait_is_attached(script, libraries_python, way):
    source = f"""
        from setproctitle import setproctitle
        {LET_PLAIT_ATTACH}

        def serve():
            set_kernel_name("shop:io")
            while True:
                work.spin(0.02)
                time.sleep(0.05)

        import time
        setproctitle("shop: starting [a/b]")
        print(flush=True)
        input()
        setproctitle("shop: serving")
        threading.Thread(target=serve, daemon=True).start()
        input()
    """
    with running([libraries_python, script(program(source))]) as target, attached(target.pid, *way) as result:
        wait_until(lambda: title_so_far(result) == {"shop: starting [a/b]"})
        print(file=target.stdin, flush=True)
        wait_until(lambda: title_so_far(result) == {"shop: serving"} and "shop:io" in threads(result))

    assert threads(result) == {"MainThread", "shop:io"}


def test_a_title_for_each_job_gets_a_warning(script, libraries_python):
    source = f"""
        from setproctitle import setproctitle
        {LET_PLAIT_ATTACH}
        print(flush=True)
        for title in sys.stdin:
            setproctitle(title.strip())
    """
    with running([libraries_python, script(program(source))]) as target, attached(target.pid) as result:
        for job in range(4):
            print(f"job {job}", file=target.stdin, flush=True)
            wait_until(lambda title=f"job {job}": title_so_far(result) == {title})

    assert "last one" in dict(result.warnings)["process_renamed"]
