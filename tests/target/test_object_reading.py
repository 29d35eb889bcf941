"""What common/cpython reads from outside a process: names of threads, tasks, and the place of the GIL."""

import json
import os
import subprocess
import sys

import pytest
from support import interpreters
from support.plait import PROGRAMS, ROOT

ALL_VERSIONS = interpreters.OLD_VERSIONS + interpreters.VERSIONS
WITH_TASKS = [version for version in ALL_VERSIONS if version not in ("2.6", "2.7", "3.5", "3.6")]
TASKS = PROGRAMS / "waiting_tasks.py"


@pytest.fixture
def read(build):
    """Gives the program's answer, and what the reader found."""
    sources = [f"-I{ROOT}/src", *(ROOT / "src/common/cpython").glob("*.c")]
    reader = build.program(
        "object_reader.c", *sources, "-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    )

    def run(python, *arguments, mode="plain"):
        path = os.pathsep.join(filter(None, [str(PROGRAMS), os.environ.get("PYTHONPATH")]))
        output = subprocess.check_output(
            [reader, mode, python, "-B", *arguments], env={**os.environ, "PYTHONPATH": path}
        )
        answer, *found = map(json.loads, output.splitlines())
        return answer, found

    return run


@pytest.mark.parametrize("version", ALL_VERSIONS)
def test_threads_have_their_names_however_their_attributes_are_kept(read, script, version):
    program = script("""
        # coding: utf-8
        import ctypes, inspected, sys, threading
        for i in range(1000):
            sys.modules["filler%d" % i] = sys
        sys.modules["threading"] = sys.modules.pop("threading")
        never, threads = threading.Event(), []

        class Mixed(dict, threading.Thread):
            __hash__ = object.__hash__
            def __init__(self, **keywords):
                threading.Thread.__init__(self, **keywords)

        def start(name, kind=threading.Thread):
            threads.append(kind(target=never.wait, name=name))
            threads[-1].start()
            return threads[-1]

        for i in range(200):
            start("worker %d" % i)
        start("naïve"), start("任务"), start("🧵" * 20), start("mixed", Mixed)
        start("old").name = "renamed"
        vars(start("with a dict"))
        replaced = start("replaced dict")
        replaced.__dict__ = dict(vars(replaced))
        crowded = start("crowded")
        for i in range(100):
            setattr(crowded, "attribute%d" % i, i)
        while threading._limbo:  # start() returns before the thread has entered itself
            threading.Event().wait(0.001)
        inspected.ready([(thread.ident, thread.name) for thread in threading.enumerate()])
    """)
    program.write_text(program.read_text("utf-8").lstrip(), "utf-8")
    answer, found = read(interpreters.find(version), program)

    fitting = {ident: name.replace("🧵" * 20, "🧵" * 7 + "...") for ident, name in answer}
    assert {row["thread"]: row["name"] for row in found} == fitting
    if version not in ("2.6", "2.7", "3.5"):
        assert max(row["reads"] for row in found) < 150


@pytest.mark.parametrize("version", ["3.8", "3.14"])
def test_without_threading_and_asyncio_there_is_no_name_and_no_task(read, version):
    source = "import inspected, sys; sys.modules.pop('threading', None); inspected.ready(0)"
    _, found = read(interpreters.find(version), "-c", source)

    assert [(row["name"], "task" in row) for row in found] == [("?", False)]


def check_tasks(answer, found, in_python=False):
    rows = [row for row in found if "task" in row]
    assert sorted(row["task"] for row in rows) == sorted(task["task"] for task in answer.values())
    tasks = {key: row for key, task in answer.items() for row in rows if row["task"] == task["task"]}

    assert {key: [name for name, _ in row["frames"]] for key, row in tasks.items()} == {
        "nested": ["leaf", "middle", "nested"],
        "generator": ["leaf", "generator", "through_generator"],
        "stream": ["leaf", "stream", "through_stream"],
        "yields": ["bare_yield", "yields"],
        "joins": ["__await__", "joins"] if in_python else ["joins"],
        "deep": ["leaf", *["deep"] * 49],
        "unstarted": ["leaf"],
        "orphan": ["leaf"],
        "main": ["reports", "main"],
    }
    for key, row in tasks.items():
        assert (row["name"], row["awaited"]) == (answer[key]["name"], answer[key]["awaited"])
        assert row["frames"][-1][1] == answer[key]["line"]
        assert (row["running"], row["cut"]) == (key == "main", key == "deep")
    assert tasks["joins"]["awaited"] == tasks["nested"]["task"]


@pytest.mark.parametrize("kind", ["c", "python"])
@pytest.mark.parametrize("version", WITH_TASKS)
def test_tasks_have_their_names_and_chains_of_awaits(read, version, kind):
    check_tasks(*read(interpreters.find(version), TASKS, kind), in_python=kind == "python")


def test_tasks_under_uvloop(read):
    check_tasks(*read(sys.executable, TASKS, "uvloop"))


@pytest.mark.parametrize("version", ["3.12", "3.14t"])
def test_an_eager_task_runs_inside_the_one_that_made_it(read, script, version):
    program = script("""
        import asyncio, inspected

        async def eager():
            inspected.ready(0)

        async def main():
            asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
            asyncio.create_task(eager())

        asyncio.run(main())
    """)
    _, found = read(interpreters.find(version), program)

    tasks = sorted((row["frames"], row["running"]) for row in found if "task" in row)
    assert tasks == [([["eager", 5]], True), ([["main", 9]], True)]


@pytest.mark.parametrize("version", ["3.8", "3.12", "3.14t"])
def test_any_bytes_are_safe(read, version):
    check_tasks(*read(interpreters.find(version), TASKS, "c", mode="mangled"))


@pytest.mark.parametrize(
    "version", [version for version in ALL_VERSIONS if version not in ("3.5", "3.6", "3.14t")]
)
def test_a_wait_for_the_gil_is_told_from_one_for_a_lock(read, script, version):
    program = script("""
        import inspected, threading, work

        def spin():
            while True:
                pass

        lock = threading.Lock()
        lock.acquire()
        threading.Thread(target=lock.acquire).start()
        work.until_others_block()
        threading.Thread(target=spin).start()
        inspected.ready(0)
    """)
    read(interpreters.find(version), program, mode="gil")
