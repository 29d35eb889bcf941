"""What `plait view` answers, and what it refuses."""

import contextlib
import json
import os
import random
import shlex
import socket
import sys
import urllib.parse
from pathlib import Path

import pytest
from support.plait import Recording, plait, wait_until
from support.viewer import serving


@pytest.fixture
def result(record):
    return record("import time, work; work.spin(0.2); time.sleep(0.05)", options=["-a", "all"])


@pytest.fixture
def server(result):
    with serving("--read-only", result.path) as server:
        yield server


def test_the_rows_are_those_of_the_command_line(server, result):
    for view in "hotspots", "top-down", "bottom-up", "threads", "gil", "memory", "utilization", "timeline":
        served = server.ask(f"views/{view}", result=result.path, time="0.05:", frames="all", limit=100_000)
        printed = result.report(view, "--time=0.05:", "--frames=all")
        assert served["totals"] == printed["totals"] and len(served["rows"]) == len(printed["rows"])
        assert all(own.items() <= its.items() for own, its in zip(printed["rows"], served["rows"])), view


def test_many_like_ranges_are_summed_as_the_command_line_does(record, package):
    program = """
        import threading, work
        from plait import nvtx
        def run():
            for step in range(40):
                with nvtx.annotate("step", payload=step):
                    for _ in range(1000):
                        with nvtx.annotate("item", domain="inner"): pass
                    work.spin(0.001 * (step % 7))
                with nvtx.annotate("item", domain="inner"): pass
        threading.Thread(target=run, name="other").start()
        run()
    """
    result = record(program)
    span = f"{result.totals['elapsed_s'] / 3:.4f}:"
    choices = [
        {},
        {"time": span},
        {"filter": "thread=other"},
        {"filter": "range=step"},
        {"group-by": "payload"},
    ]
    with serving("--read-only", result.path) as server:
        filters = ["domain=inner", "range=item", "range!=step", "during=step", "payload=3"]
        for asked in [*choices, *({"filter": its} for its in filters), {}]:
            served = server.ask("views/ranges", result=result.path, **asked)["rows"]
            printed = result.rows("ranges", *(f"--{name}={value}" for name, value in asked.items()))
            assert len(served) == len(printed) and all(
                own.items() <= its.items() for own, its in zip(printed, served)
            ), asked
        for name in "step", "item":
            served = server.ask("views/outliers", result=result.path, range=name, slowest=5)["instances"]
            printed = result.report("outliers", "--range", name, "--slowest=5")["instances"]
            assert [its["start_s"] for its in served] == [its["start_s"] for its in printed]
        for its, count in ("range=step", 80_000), ("range=item", 80_080), ("range!=step", 80):
            served = server.ask("views/durations", result=result.path, range="item", filter=its)["rows"]
            assert sum(row["count"] for row in served) == count
        for bins in 1, 37, 4000:
            tracks = server.ask("views/tracks", result=result.path, bins=bins)["tracks"]
            pieces = [piece for track in tracks for lane in track["lanes"] for piece in lane["pieces"]]
            assert sum(piece[3] for piece in pieces) == 2 * 40 * 1002 and len(pieces) <= 2 * 3 * (
                2 * bins + 1
            )


def test_a_name_as_it_is_shown_finds_that_name_alone(record, package):
    program = """
        import work
        from plait import nvtx
        for name in "a*?", "abc", "abc":
            with nvtx.annotate(name): pass
        for file in "one\\udcff.py", "two.py":
            exec(compile("def f(): work.spin(0.1)\\nf()", file, "exec"))
    """
    name = os.fsdecode(b"r\xff.plait")
    record(program).path.rename(name)
    with serving("--read-only", name) as server:
        (listed,) = [its["name"] for its in server.ask("site")["results"]]
        bins = server.ask("views/durations", result=listed, range="a\\x2a\\x3f")["rows"]
        files = {
            row["file"]
            for row in server.ask("views/hotspots", result=listed)["rows"]
            if row["function"] == "f"
        }
        assert sum(row["count"] for row in bins) == 1 and len(files) == 2
        for file in files:
            stacks = server.ask("views/stacks", result=listed, through="f", **{"through-file": file})["rows"]
            assert sum(row["value"] for row in stacks) == pytest.approx(0.1, abs=0.03)


def test_a_thread_holds_the_gil_neither_in_its_waits_nor_longer_than_a_span(record):
    program = """
        import time, work
        for _ in range(6):
            work.spin(0.03)
            time.sleep(0.1)
    """
    result = record(program, options=["--interval", "100ms"])
    with serving("--read-only", result.path) as server:
        (track,) = server.ask("views/tracks", result=result.path)["tracks"]
        assert {
            held for held, sleep in zip(track["states"]["held"], track["states"]["sleep"]) if sleep == 100
        } == {0}
        for step in range(70):
            (row,) = server.ask(
                "views/threads", result=result.path, time=f"{step / 100 + 0.05}:{step / 100 + 0.06}"
            )["rows"][:1] or [None]
            assert row is None or row["gil_held_s"] <= 0.0101


def test_a_value_that_names_the_usual_metric_is_not_dropped(server, result):
    assert server.request("api/views/hotspots", result=result.path, frames="cpu")[0] == 400


def test_every_request_needs_the_token_our_host_and_our_origin(server):
    token, ours = server.address.path.strip("/"), server.address.netloc
    wrong = token[:-1] + ("0" if token[-1] != "0" else "1")

    assert server.address.hostname == "127.0.0.1" and len(token) == 32
    for path in "/", "/main.js", "/api/site", f"/{wrong}/api/site", f"/{token[:-1]}/", f"/{token}x/":
        status, body = server.request(path)
        assert status == 403 and token not in body
    for name, value in [
        ("Host", "other.example"),
        ("Host", f"127.0.0.1.other.example:{server.address.port}"),
        ("Origin", "http://other.example"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
    ]:
        assert server.request("api/site", headers={name: value})[0] == 403
    assert server.request("api/site", headers={"Origin": f"http://{ours}"})[0] == 200
    assert server.request("api/site", headers={"Host": "localhost:9"})[0] == 200  # as through ssh -L
    with serving() as other:
        assert other.address.path != server.address.path


def test_no_other_file_is_served(server, result, record, tmp_path):
    other = record(["true"])
    for path in "program.py", "../program.py", "%2e%2e/program.py", "/" + server.address.path + "main.js":
        assert server.request(path)[0] in (403, 404)
    for name in other.path, other.path.name, "program.py":
        assert server.request("api/views/summary", result=name)[0] == 400
    Path("unused.py").write_text("SECRET = 1")
    assert (
        "SECRET" not in server.request("api/views/source", result=result.path, file=tmp_path / "unused.py")[1]
    )


def test_a_viewer_that_records_lists_its_folder_only(result, tmp_path, monkeypatch):
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    plait("record", "-q", "true")
    with serving() as server:
        assert [its["name"] for its in server.ask("site")["results"]] == ["true-1.plait"]
        assert server.request("api/views/summary", result=f"../{result.path.name}")[0] == 400


def test_only_a_post_changes_anything_and_not_if_read_only(server):
    with serving() as recording:
        for action in "start", "pause", "resume", "stop":
            assert recording.request(f"api/run/{action}", command="touch ran")[0] == 405
            assert server.request(f"api/run/{action}", "POST", command="touch ran")[0] == 403
        assert recording.ask("run") == {"state": "idle"}
    assert server.request("api/configurations")[0] == 403 and not Path("ran").exists()


def test_malformed_and_oversized_requests_get_a_4xx(server):
    start = f"GET {server.address.path}"
    headers = f"HTTP/1.1\r\nHost: {server.address.netloc}\r\n"
    for request in [
        f"{start}{'a' * 200_000} {headers}\r\n",
        f"{start} {headers}X: {'a' * 200_000}\r\n\r\n",
        f"{start} {headers}no colon\r\n\r\n",
        f"{start} HTTP/1.1\r\n\r\n",
        f"{start} {headers}Content-Length: 99999999999\r\n\r\n",
        f"{start} {headers}Content-Length: many\r\n\r\n",
        f"{start} {headers}Transfer-Encoding: chunked\r\n\r\nzz\r\n",
        f"BREW {server.address.path} {headers}\r\n",
    ]:
        with socket.create_connection((server.address.hostname, server.address.port), 60) as connection:
            with contextlib.suppress(ConnectionError):
                connection.sendall(request.encode())
            assert connection.recv(10) == b"HTTP/1.1 4", request[:80]
    assert server.ask("site")["results"]


def test_random_requests_get_json_and_no_5xx(server, result):
    views = "about summary hotspots top-down bottom-up callers stacks source timeline ranges events outliers"
    views += " durations matches threads waits gil memory utilization tracks nothing"
    spans = ["0:0.1", "0.1:", ":0.000000001", "5:1", "900:", "0.1:0.1", "nan:inf", "1e300:"]
    values = {
        "metric": ["wall", "wait", "peak", "heap", "rss", "counter:*", "x"],
        "frames": ["all", "user", "native", "x"],
        "filter": ["function=spin", "thread!=*", "range=x", "tid=1", "=", "\xff"],
        "group-by": ["line", "thread,function", "range", "pid", "x"],
        "time": spans,
        "window": spans,
        "bin": ["1us", "1h", "0"],
        "node": ["0", "1", "zz", "f" * 30],
        "through": ["spin", "*"],
        "anchor": ["leaf", "anywhere"],
        "function": ["spin", "*"],
        "file": ["work.py", "*"],
        "range": ["*", "@"],
        "sort": ["total", "node", "x"],
        **{count: ["1", "0", "-1", "9" * 18] for count in ("limit", "levels", "bins", "threads", "slowest")},
    }
    chance = random.Random(6)
    for _ in range(400):
        asked = {name: chance.choice(values[name]) for name in chance.sample(sorted(values), 3)}
        status, body = server.request(
            f"api/views/{chance.choice(views.split())}", result=result.path, **asked
        )
        assert status in (200, 400, 422) and ("error" in json.loads(body)) == (status != 200), asked


def test_the_command_is_split_as_by_a_shell_and_none_runs_it(script, tmp_path):
    (tmp_path / "other folder").mkdir()
    script("import os, sys; print([os.getcwd(), *sys.argv[1:]]); sys.exit(3)", "other folder/show.py")
    command = f"""{shlex.quote(sys.executable)} show.py "a b" '$HOME;' c\\ d"""
    with serving() as server:
        for wrong in "", "true; touch ran", "'open":
            assert server.request("api/run/start", "POST", command=wrong)[0] == 400
        server.ask("run/start", "POST", command=command, folder="other folder")
        wait_until(lambda: server.ask("run")["state"] == "finished")
        run = server.ask("run")

    assert str([str(tmp_path / "other folder"), "a b", "$HOME;", "c d"]) in run["output"]
    assert run["status"] == Recording(run["result"]).totals["exit_code"] == 3
    assert shlex.split(run["command_line"])[-4:] == ["show.py", "a b", "$HOME;", "c d"]


def test_ending_the_viewer_finishes_its_recording():
    with serving() as server:
        server.ask("run/start", "POST", command="sh -c 'echo begun; exec sleep 1000'")
        wait_until(lambda: "begun" in server.ask("run")["output"])
    assert Recording("sh-1.plait").totals["complete"]


def test_the_browser_is_not_given_the_token_on_its_command_line(script, tmp_path):
    browser = script(
        f'#!/bin/sh\n(echo "$1"; cat "$1") > {tmp_path}/part; mv {tmp_path}/part {tmp_path}/given', "browser"
    )
    browser.chmod(0o700)
    with serving(browser=browser) as server:
        wait_until(Path("given").exists)
    argument, page = Path("given").read_text().split("\n", 1)
    token = urllib.parse.urlsplit(server.url).path
    assert server.url in page and token not in argument and not os.path.exists(argument)


def test_what_cannot_be_served_gets_one_line(server, result):
    for arguments, saying in [
        (["missing.plait"], "cannot read missing.plait"),
        (["program.py"], "cannot read program.py"),
        (["--port", str(server.address.port)], "cannot listen on port"),
    ]:
        errors = plait("view", "--no-browser", *arguments, status=1).stderr
        assert saying in errors and errors.count("\n") == 1
