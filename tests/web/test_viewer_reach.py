"""A viewer that other machines can reach starts no programs, unless it is told to."""

import shutil

import pytest
from support.plait import ROOT, plait
from support.viewer import Screen, chromium, serving


@pytest.fixture(autouse=True)
def results(in_empty_folder):
    for name in "shown.plait", "other.plait":
        shutil.copy(ROOT / "tests/formats/1.plait", name)


def by_loopback(server):
    server.address = server.address._replace(netloc=f"127.0.0.1:{server.address.port}")
    server.url = server.address.geturl()
    return server


def test_beyond_loopback_it_is_read_only():
    with serving("--host=0.0.0.0", "shown.plait") as server, chromium() as browser:
        site = by_loopback(server).ask("site")
        assert not site["can_record"] and [result["name"] for result in site["results"]] == ["shown.plait"]
        for path in "processes", "configurations", "run", "command-line":
            assert server.request(f"api/{path}")[0] == 403
        for path in "run/start", "run/pause", "run/resume", "run/stop", "configurations":
            assert server.request(f"api/{path}", "POST")[0] == 403
        assert server.request("api/views/summary", result="other.plait")[0] != 200

        page = Screen(browser).open(server.url, tab="configure")
        assert "--allow-recording" in page.get_by_text("Read-only").get_attribute("title")
        assert page.get_by_text("Configure analysis").count() == 0
        assert page.locator("body").get_attribute("data-tab") == "summary"


@pytest.mark.parametrize("options", [["--host=localhost"], ["--host=0.0.0.0", "--allow-recording"]])
def test_otherwise_it_can_record(options):
    with serving(*options) as server:
        site = (by_loopback(server) if "--allow-recording" in options else server).ask("site")
        assert site["can_record"] and site["read_only_because"] == "" and server.ask("processes")


def test_the_two_options_exclude_each_other():
    assert "exclude each other" in plait("view", "--read-only", "--allow-recording", status=2).stderr
