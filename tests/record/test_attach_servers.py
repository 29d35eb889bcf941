"""Real servers under load are attached and left again, and no request fails."""

import socket
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support.attaching import attached, in_both_ways, is_left_alone, started
from support.plait import PROGRAMS, wait_until

SERVERS = {
    "gunicorn": "gunicorn web_app:wsgi --workers 2 --threads 2 --bind fd://{}",
    "uvicorn": "uvicorn web_app:asgi --workers 2 --lifespan off --no-access-log --fd {}",
}


@contextmanager
def load(port):
    """Gives the pid that has answered each request so far."""

    def ask():
        while not is_over:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                url, timeout=120
            ) as response:
                answers.append(int(response.read()))

    url, answers, is_over = f"http://127.0.0.1:{port}/", [], False
    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(ask) for _ in range(4)]
        try:
            yield answers
        finally:
            is_over = True
    assert [client.exception() for client in clients] == [None] * 4


@in_both_ways
@pytest.mark.parametrize("name", SERVERS)
def test_with_its_workers(name, way, monkeypatch, tmp_path):
    def wait_for_more():
        count = len(answers)
        wait_until(lambda: len(answers) > count + 300 and len(set(answers[count:])) == 2)

    monkeypatch.setenv("PYTHONPATH", str(PROGRAMS))
    monkeypatch.setenv("HOME", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-B", "-m", *SERVERS[name].format(listener.fileno()).split()]
        with started(command, pass_fds=[listener.fileno()]) as server:
            try:
                with load(listener.getsockname()[1]) as answers:
                    wait_for_more()
                    with attached(server.pid, *way, *(["-a", "all"] if way else [])) as result:
                        wait_for_more()
                        wait_for_more()
                    wait_for_more()
                assert len(set(answers)) == 2 and all(map(is_left_alone, {server.pid, *answers}))
            finally:
                server.terminate()
                log = server.communicate()[1]

    assert "Traceback" not in log and "ERROR" not in log
    assert {
        row["pid"] for row in result.rows("hotspots", "--group-by=pid", "--filter=function=render")
    } == set(answers)
    assert result.cpu("function=render") > 0.3 * result.totals["cpu_s"] and result.warnings == []
