"""Servers without clients and parked threads are idle: they make no finding, no change and no share."""

import json
import re
import signal
import socket
import subprocess
import sys
import urllib.request

import pytest
from support.plait import PLAIT, Recording, plait, wait_until

SERVER = """
    import os, select, signal, socket, sys, time
    listener = socket.create_server(("127.0.0.1", 0))
    wake, _ = os.pipe()
    def by_select(seconds): select.select([wake, listener], [], [], seconds)
    def by_poll(seconds):
        poll = select.poll()
        poll.register(wake, select.POLLIN), poll.register(listener, select.POLLIN)
        poll.poll(1000 * seconds)
    def by_epoll(seconds): epoll.poll(seconds)
    def by_accept(): listener._accept()
    def supervise(): select.select([wake], [], [], 0.3)
    def work(way):
        global epoll
        epoll = select.epoll()
        epoll.register(wake, select.EPOLLIN), epoll.register(listener, select.EPOLLIN)
        while True: by_accept() if way is by_accept else way(0.03)
    workers = []
    for way in by_select, by_poll, by_epoll, by_accept:
        workers.append(os.fork() or work(way))
    for _ in range(7): supervise()
    for worker in workers: os.kill(worker, signal.SIGKILL)
"""


def findings(result):
    return {row["code"] for row in result.rows("summary")}


def test_any_wait_for_a_listening_socket_is_idle_and_so_is_the_supervisor(record):
    result = record(SERVER)
    rows = [row for row in result.rows("waits") if row["wait_kind"] == "io"]

    for function in "by_select", "by_poll", "by_epoll", "by_accept", "supervise":
        longest = max((row for row in rows if row["function"] == function), key=lambda row: row["wait_s"])
        assert longest["idle"] and longest["wait_s"] > 1, function
    assert "io_bound" not in findings(result)


def test_a_server_that_waits_for_another_is_still_io_bound(record):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = record(
            """
            import select, socket, sys
            listener = socket.create_server(("127.0.0.1", 0))
            upstream = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
            def ask_upstream(): select.select([upstream], [], [], 0.3)
            for _ in range(5): ask_upstream()
            """,
            str(silent.getsockname()[1]),
        )

    (finding,) = [row for row in result.rows("summary") if row["code"] == "io_bound"]
    assert "ask_upstream" in finding["detail"]


def test_gunicorn_without_clients(script, tmp_path):
    script("def application(environ, start): start('200 OK', []); return [b'ok']", name="app.py")
    result = Recording(tmp_path / "server.plait")

    def has_idled():
        readable = plait("report", "waits", result.path, status=None).returncode == 0
        return readable and sum(row["idle"] and row["wait_s"] > 2 for row in result.rows("waits")) >= 2

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = ["-m", "gunicorn", "--no-control-socket", "-b", f"fd://{listener.fileno()}", "app"]
        command = [PLAIT, "record", "-q", "-o", result.path, "--", sys.executable, *server]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL) as recorder:
            try:
                with urllib.request.urlopen(f"http://127.0.0.1:{listener.getsockname()[1]}") as response:
                    assert response.read() == b"ok"
                wait_until(has_idled)
            finally:
                recorder.send_signal(signal.SIGTERM)

    assert not findings(result) & {"io_bound", "waits_for_workers", "still_waiting"}
    assert all(row["idle"] for row in result.rows("waits") if row["wait_s"] > 2)


PARKED = """
    import asyncio, sys, threading, time
    never = threading.Event()
    def park(): never.wait()
    def fetch(): time.sleep(float(sys.argv[1]))
    def ask(): asyncio.run(asyncio.sleep(float(sys.argv[2])))
    for _ in range(8): threading.Thread(target=park, daemon=True).start()
    fetch(), ask()
"""


def test_parked_threads_make_no_change_and_no_share(record):
    base, new = record(PARKED, "1.2", "0"), record(PARKED, "0.4", "0.4")

    def diff(*options):
        return json.loads(plait("diff", base.path, new.path, "--format=json", *options).stdout)

    of_threads = [row for row in diff("--by=wait")["rows"] if row["object"] not in ("[await]", "[loop wait]")]
    waits = {row["name"]: row for row in of_threads if max(row["base"], row["new"]) > 0.3}
    assert {name: (row["idle"], row["significant"]) for name, row in waits.items()} == {
        "fetch": (False, True),
        "ask": (False, True),
        "park": (True, False),
    }
    whole = diff("--metric=wall")["totals"]
    assert whole["base"] == pytest.approx(
        base.totals["cpu_s"] + base.totals["wait_s"] - waits["park"]["base"]
    )

    rows = base.rows("hotspots", "--metric=wall", "--filter=function!=[task]")
    busy = sum(row["self"] - row["idle_self"] for row in rows)
    assert busy == pytest.approx(whole["base"], abs=0.01) and rows[0]["function"] == "fetch"
    for view in "hotspots", "top-down", "bottom-up":
        (share,) = re.findall(r"([\d.]+)%.* fetch ", base.text(view, "--metric=wall"))[:1]
        assert float(share) == pytest.approx(100 * rows[0]["self"] / busy, abs=2), view
