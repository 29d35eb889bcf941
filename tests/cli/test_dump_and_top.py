"""`plait dump` and `plait top`."""

import codecs
import fcntl
import json
import os
import pty
import select
import signal
import struct
import sys
import termios
from contextlib import contextmanager

import pyte
import pytest
from support import interpreters
from support.attaching import is_left_alone, running, started
from support.plait import PLAIT, names, plait, wait_until

THREADS = """
    import ctypes, socket, sys, threading, time, work
    library, lock = ctypes.PyDLL(sys.argv[1]), threading.Lock()

    def locked(): lock.acquire()
    def reading(): ends[0].recv(1)
    def sleeping(): time.sleep(1000)
    def starved():
        has_begun.set()
        while True: time.sleep(0.001)

    ends, has_begun = socket.socketpair(), threading.Event()
    lock.acquire()
    for function in locked, reading, sleeping:
        threading.Thread(target=function, name=function.__name__).start()
    work.until_others_block()
    threading.Thread(target=starved, name="starved").start()
    has_begun.wait()  # start() can return before `threading` lists the thread under its name
    work.answer(None)
    library.burn(work.seconds(1000))  # with the GIL
"""


def dump(pid, *options):
    return json.loads(plait("dump", "--pid", str(pid), "--format", "json", *options).stdout)


@pytest.mark.parametrize(
    "version", [*interpreters.OLD_VERSIONS[1::3], "3.8", "3.12", "3.14t", "3.15", "system"]
)
def test_each_threads_state_stack_and_gil(script, build, version):
    has_gil = version != "3.14t"
    with running([interpreters.find(version), script(THREADS), build.library("burn.c")]) as target:

        def settled():
            rows = {row["thread"]: row for row in dump(target.pid)["rows"]}
            is_burning = "burn" in names(rows["MainThread"]["frames"])
            return is_burning and (rows["starved"]["state"] == "gil" or not has_gil) and rows

        rows = wait_until(settled)
        text = plait("dump", "--pid", str(target.pid)).stdout
        assert is_left_alone(target.pid)

    states = {name: row["state"] for name, row in rows.items() if name != "starved"}
    assert states == {"MainThread": "running", "locked": "lock", "reading": "io", "sleeping": "sleep"}
    assert [name for name, row in rows.items() if row["holds_gil"]] == ["MainThread"] * has_gil
    assert {row["pid"] for row in rows.values()} == {target.pid} == {rows["MainThread"]["tid"]}
    assert rows["locked"]["waits_on"].startswith("Lock") or version == "2.7"
    for name, line in ("locked", 5), ("reading", 6), ("sleeping", 7):
        last = [frame for frame in rows[name]["frames"] if frame["kind"] == "python"][-1]
        assert (last["function"], last["line"]) == (name, line) and rows[name]["frames"][-1][
            "kind"
        ] == "native"
    assert text.index("library.burn(work.seconds(1000))") < text.index("spin(seconds); // the call that is")
    assert ("the GIL is with MainThread" in text) == has_gil


def test_suspended_tasks_have_their_await_chains(script, python):
    program = script("""
        import asyncio
        async def leaf(): await asyncio.Event().wait()
        async def middle(): await leaf()
        async def main():
            asyncio.get_running_loop().call_later(0.01, lambda: print(flush=True))
            await asyncio.create_task(middle(), name="job\\x1b[2J")
        asyncio.run(main())
    """)
    with running([python, program]) as target:
        tasks, text = dump(target.pid)["tasks"], plait("dump", "--pid", str(target.pid)).stdout

    chains = sorted([name.split(".")[-1] for name in names(task["frames"])] for task in tasks)
    assert chains == [["main"], ["middle", "leaf", "wait"]]
    assert "Task-1: awaiting job" in text and "\x1b" not in text and "await asyncio.Event().wait()" in text


def test_trios_tasks_are_listed(script, libraries_python):
    program = script("""
        import trio, trio.testing
        async def leaf(): await trio.sleep_forever()
        async def middle(): await leaf()
        async def main():
            async with trio.open_nursery() as nursery:
                for number in range(3): nursery.start_soon(middle, name=f"job-{number}")
                await trio.testing.wait_all_tasks_blocked()
                print(flush=True)
                input()
        trio.run(main)
    """)
    with running([libraries_python, program]) as target:
        tasks, text = dump(target.pid)["tasks"], plait("dump", "--pid", str(target.pid)).stdout

    by_name = {task["task"]: task for task in tasks}
    assert len(by_name) == len(tasks) and {task["kind"] for task in tasks} == {"trio"}
    assert by_name["__main__.main"]["state"] == "running"
    for number in range(3):
        assert names(by_name[f"job-{number}"]["frames"])[:3] == ["middle", "leaf", "sleep_forever"]
    assert f"{len(tasks)} trio tasks" in text and "job-0, job-1, job-2: suspended" in text


def test_a_stopped_process_stays_stopped_and_children_are_optional(script):
    program = script("""
        import os, time
        parent = os.getpid()
        if os.fork() == 0:
            print(flush=True)
            while os.getppid() == parent: time.sleep(0.05)
        else:
            while True: pass
    """)
    with running([sys.executable, program]) as target:
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)

        assert [row["state"] for row in dump(target.pid)["rows"]] == ["stopped"]
        assert len({row["pid"] for row in dump(target.pid, "--children")["rows"]}) == 2
        assert not is_left_alone(target.pid)


class Terminal:
    def __init__(self, master):
        self.master, self.screen = master, pyte.Screen(100, 20)
        self.stream, self.decoder = pyte.Stream(self.screen), codecs.getincrementaldecoder("utf-8")()
        self.resize(100, 20)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def text(self):
        while select.select([self.master], [], [], 0.05)[0]:
            self.stream.feed(self.decoder.decode(os.read(self.master, 1 << 16)))
        return "\n".join(self.screen.display)

    def after(self, keys, *expected):
        os.write(self.master, keys.encode())
        return wait_until(lambda: all(word in self.text() for word in expected) and self.text())


@contextmanager
def top(pid):
    master, slave = pty.openpty()
    terminal, modes = Terminal(master), termios.tcgetattr(slave)
    command = ["setsid", "--ctty", PLAIT, "top", "--pid", pid]
    with started(
        command, stdin=slave, stdout=slave, stderr=slave, env={**os.environ, "TERM": "xterm"}
    ) as process:
        yield terminal
        wait_until(lambda: terminal.text() and process.poll() is not None)
    assert process.returncode == 0 and termios.tcgetattr(slave) == modes and not terminal.screen.cursor.hidden
    os.close(master)
    os.close(slave)


BUSY = """
    import sys, threading, time, work
    library = work.load(sys.argv[1])
    def caller(): library.burn(work.seconds(1000))
    threading.Thread(target=time.sleep, args=(1000,), name="napper").start()
    print(flush=True)
    caller()
"""


def test_top_in_a_terminal(script, build):
    with running([sys.executable, script(BUSY), build.library("burn.c")]) as target:
        with top(target.pid) as terminal:
            text = terminal.after("", "count_to", "caller", f"pid {target.pid}")
            assert text.index("count_to") < text.index("caller")
            terminal.after("s", "sort: total")
            assert "count_to" not in terminal.after("f", "frames: python")
            terminal.after("wt", "napper")
            before = terminal.after("wtp", "paused")
            assert not select.select([terminal.master], [], [], 1.3)[0] and terminal.text() == before
            terminal.resize(60, 10)
            wait_until(lambda: "sort: total" in terminal.text().splitlines()[-1])
            os.write(terminal.master, b"q")
        wait_until(lambda: is_left_alone(target.pid))


@pytest.mark.parametrize("ending", ["ctrl-c", "exit"])
def test_top_gives_the_terminal_back(script, build, ending):
    with running([sys.executable, script(BUSY), build.library("burn.c")]) as target, top(
        target.pid
    ) as terminal:
        terminal.after("", "count_to")
        if ending == "exit":
            target.kill()
            terminal.after("", f"process {target.pid} has ended")
        else:
            os.write(terminal.master, b"\x03")


def test_top_without_a_terminal_says_what_to_use():
    with running([sys.executable, "-c", "print(flush=True); input()"]) as target:
        assert "plait record --pid" in plait("top", "--pid", str(target.pid), status=1).stderr
