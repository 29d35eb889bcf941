"""`plait record --ssh`."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.attaching import started
from support.plait import PLAIT, PROGRAMS, Recording, plait
from support.ssh import far_host
from support.viewer import Screen, chromium, serving

FAR = ["--ssh", "far:my job", "--remote-plait", str(PLAIT)]
PROGRAM = """import sys, work
def remote(): work.spin(0.3)  # only there
remote()
print(sys.argv[1:], sys.stdin.read(), flush=True)
while "endless" in sys.argv: work.spin(0.01)
sys.exit(7 if sys.argv[1:] else 0)
"""


@pytest.fixture
def there(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("far")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    with far_host(folder) as home:
        (home / "my job").mkdir()
        (home / "my job/app.py").write_text(PROGRAM)
        shutil.copy(PROGRAMS / "work.py", home / "my job")
        yield home / "my job"


def check_result(path, there):
    assert not list(there.glob(".plait*"))
    shutil.rmtree(there)
    result = Recording(Path(path), None)
    assert result.cpu("function=remote") == pytest.approx(0.3, abs=0.03) and result.totals["complete"]
    assert "# only there" in result.text("source", "--function=remote")
    return result


def test_the_result_comes_back_with_its_source(there):
    words = ["a b", "$(exit 1)", "'\"\n;", ""]
    done = plait("record", *FAR, "-a", "all", sys.executable, "app.py", *words, input="typed", status=7)

    assert done.stdout == f"{words} typed\n" and "wrote app-1.plait" in done.stderr
    assert check_result("app-1.plait", there).totals["allocated_bytes"] > 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_an_interrupt_ends_the_program_there_and_still_fetches(there, send):
    command = [PLAIT, "record", *FAR, "-q", sys.executable, "app.py", "endless"]
    with started(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
    ) as recorder:
        recorder.stdout.readline()
        send(recorder.pid, signal.SIGTERM)
        assert recorder.wait() == -signal.SIGTERM
    check_result("app-1.plait", there)


def test_signals_in_quick_succession_all_arrive_and_the_status_comes_back(there):
    program = """if True:
        import signal, sys
        wanted = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGTERM}
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
        print(flush=True)
        while wanted: wanted.discard(signal.sigwait(wanted))
        sys.exit(7)
    """
    command = [PLAIT, "record", *FAR, "-q", sys.executable, "-c", program]
    with started(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        for signo in signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM, signal.SIGUSR2:
            recorder.send_signal(signo)
        assert recorder.wait() == 7


@pytest.mark.parametrize("duration", ["1m", "50ms"])
def test_signals_reach_the_program_as_they_are(there, duration):
    program = """if True:
        import signal, sys, time
        signal.signal(signal.SIGUSR1, lambda *_: print("saved", flush=True))
        signal.signal(signal.SIGINT, lambda *_: sys.exit(print("interrupted") or 5))
        time.sleep(0.5)
        print("ready", flush=True)
        time.sleep(60)
    """
    command = [
        PLAIT,
        "record",
        *FAR,
        "-q",
        "-o",
        "run.plait",
        "--duration",
        duration,
        sys.executable,
        "-c",
        program,
    ]
    with started(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as recorder:
        for heard, signo in ("ready\n", signal.SIGUSR1), ("saved\n", signal.SIGINT):
            assert recorder.stdout.readline() == heard
            recorder.send_signal(signo)
        assert (recorder.stdout.readline(), recorder.wait()) == ("interrupted\n", 5)
    assert Recording(Path("run.plait")).totals["complete"] and not list(there.glob(".plait*"))


def test_plait_may_be_named_from_home(there):
    home_to_plait = os.path.relpath(PLAIT, Path.home())
    assert (
        "wrote true-1.plait"
        in plait("record", "--ssh=far", f"--remote-plait=~/{home_to_plait}", "true").stderr
    )


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--ssh", "absent", "true"], 125, "cannot fetch"),
        (["--ssh", "far:absent", "true"], 125, "nothing was recorded on far"),
        (["--ssh=-oProxyCommand=x", "true"], 125, "needs HOST"),
        (["--ssh", "far", "--remote-plait", "absent", "true"], 127, "--remote-plait PATH"),
        ([*FAR, "--interval", "soon", "true"], 125, "soon"),
        ([*FAR, "absent"], 127, "absent: command not found"),
        (["--remote-plait", "plait", "true"], 125, "needs --ssh"),
    ],
)
def test_a_failure_says_why_and_leaves_no_file(there, words, status, message):
    assert message in plait("record", *words, status=status, stdin=subprocess.DEVNULL).stderr
    assert not list(Path().iterdir())


def test_from_the_configure_page(there):
    with serving() as server, chromium() as browser:
        page = Screen(browser).open(server.url, tab="configure")
        page.get_by_label("Target").select_option("ssh")
        typed = {
            "Command": f"{sys.executable} app.py",
            "Working directory": "my job",
            "Host": "far",
            "plait there": str(PLAIT),
        }
        for label, text in typed.items():
            page.get_by_role("textbox", name=label, exact=True).fill(text)
        page.get_by_text("--ssh 'far:my job'").wait_for()
        page.get_by_role("button", name="Start").click()
        page.wait_for_url(lambda url: "result=app-1.plait" in url)
    check_result("app-1.plait", there)
