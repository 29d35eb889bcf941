"""The program's signals are its own, and sampling never shows through them."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest
from support import interpreters
from support.native import go
from support.plait import PLAIT, PROGRAMS, Recording, require_perf_events, wait_until

FASTEST = ["--interval", "100us"]


@pytest.mark.parametrize("interval", ["4ms", "100us"])
def test_no_blocking_call_is_interrupted(record, build, interval):
    result = record([build.program("blocking_calls.c")], options=["--interval", interval])

    assert result.answer == 0
    assert result.totals["samples"] > 10


def test_sleeping_threads_are_never_woken(record):
    result = record(
        """
        import pathlib, threading, time, work
        sleepers = [threading.Thread(target=time.sleep, args=(999,), daemon=True) for _ in range(200)]
        for thread in sleepers:
            thread.start()

        def switches():
            paths = [pathlib.Path(f"/proc/self/task/{thread.native_id}/status") for thread in sleepers]
            lines = "".join(path.read_text() for path in paths).splitlines()
            return sum(int(line.split()[1]) for line in lines if "ctxt" in line)

        before = switches()
        while time.sleep(0.1) or before != switches():
            before = switches()
        work.spin(0.5)
        work.answer(switches() - before)
        """,
        options=FASTEST,
    )

    assert result.answer == 0


def test_no_late_signal_kills_a_program_after_exec(record, build):
    dynamic, static = (
        build.program("exec_loop.c"),
        build.program("exec_loop.c", "-static", name="static_loop"),
    )
    # The first keeps the agent through each exec; in the second every process ends in a static program.
    assert record([dynamic, "300", dynamic, dynamic], options=FASTEST).totals["processes"] == 1
    loop = f"for i in $(seq 1000); do {dynamic} 1 {static} x || exit 1; done"
    assert record(["sh", "-c", loop], options=FASTEST).totals["processes"] >= 1000


def test_a_large_process_forks_at_the_top_rate(record):
    result = record(
        """
        import os, work
        ballast = b"x" * (2 << 30)
        work.answer([os.waitpid(os.fork() or os._exit(3), 0)[1] >> 8 for _ in range(5)])
        """,
        options=FASTEST,
    )

    assert result.answer == [3] * 5


def test_a_library_may_catch_its_own_faults_and_a_real_crash_keeps_its_traceback(record, build):
    result = record(
        """
        import ctypes, faulthandler, resource, sys, work
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.enable()
        work.answer(work.load(sys.argv[1]).survive_faults(50000))
        work.spin(0.2)
        def crashes():
            ctypes.string_at(8)
        crashes()
        """,
        build.library("own_faults.c"),
        options=FASTEST,
        status=-signal.SIGSEGV,
    )

    assert result.answer == 50000
    assert "in crashes" in result.done.stderr
    assert result.totals["signal"] == signal.SIGSEGV and result.cpu("function=spin") > 0.15


def test_small_and_nearly_full_stacks_survive_with_their_settings(record, build):
    result = record([build.program("small_stacks.c", "-Wl,-z,now")], options=FASTEST)

    assert result.cpu("function=with_alternate_stack") > 0.15


def test_a_go_library_keeps_its_preemption_signal(record, tmp_path):
    environment = {"HOME": str(tmp_path), **os.environ, "CGO_ENABLED": "1"}
    subprocess.run(
        [go(), "build", "-buildmode=c-shared", "-o", "libbusy.so", PROGRAMS / "busy.go"],
        env=environment,
        check=True,
    )
    result = record(
        "import work; work.answer(work.load('./libbusy.so').Busy())", options=["--interval", "1ms"]
    )

    assert result.answer == 20
    assert result.cpu("module=libbusy.so") > 0


def test_the_program_sees_only_its_own_signals_and_may_reset_them_all(record):
    result = record("""
        import os, signal, work
        seen = []
        for number in (signal.SIGPROF, signal.SIGURG):
            signal.signal(number, lambda number, frame: seen.append(number))
        signal.setitimer(signal.ITIMER_PROF, 0.05)
        work.spin(0.3)
        os.kill(os.getpid(), signal.SIGURG)
        work.spin(0.01)
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)

        def afterwards():
            work.spin(0.3)

        afterwards()
        work.answer(seen)
    """)

    assert result.answer == [signal.SIGPROF, signal.SIGURG]
    assert result.cpu("function=afterwards") > 0.25


def test_a_blocked_sigurg_of_the_programs_stays_pending_and_ours_does_not(record):
    result = record("""
        import os, signal, work
        seen = []
        signal.signal(signal.SIGURG, lambda number, frame: seen.append("handled"))
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])

        def blocked():
            work.spin(0.2)

        blocked()
        seen += [signal.SIGURG in signal.pthread_sigmask(signal.SIG_BLOCK, []), len(signal.sigpending())]
        os.kill(os.getpid(), signal.SIGURG)
        work.spin(0.05)
        seen += [len(signal.sigpending()), signal.sigwaitinfo([signal.SIGURG]).si_pid == os.getpid()]
        blocked()
        os.kill(os.getpid(), signal.SIGURG)
        seen.append("unblocking")
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGURG])
        work.answer(seen)
    """)

    assert result.answer == [True, 0, 1, True, "unblocking", "handled"]
    assert result.cpu("function=blocked") > 0.35


def test_a_subprocess_does_not_erase_the_parents_handler(record, python):
    result = record(
        """
        import os, signal, subprocess, work
        seen = []
        signal.signal(signal.SIGURG, lambda number, frame: seen.append(number))
        subprocess.run(["true"])
        work.spin(0.2)
        os.kill(os.getpid(), signal.SIGURG)
        work.answer([seen, list(signal.pthread_sigmask(signal.SIG_BLOCK, []))])
        """,
        python=python,
    )

    assert result.answer == [[signal.SIGURG], []]
    assert result.cpu("function=spin") > 0.15


SIGNAL_STATE = """
    import json, signal, subprocess, sys
    ignored = [number for number in signal.valid_signals() if signal.getsignal(number) == signal.SIG_IGN]
    print(json.dumps([sorted(ignored), sorted(signal.pthread_sigmask(signal.SIG_BLOCK, []))]), flush=True)
    if len(sys.argv) == 1:
        signal.signal(signal.SIGURG, signal.SIG_IGN)
        subprocess.run([sys.executable, __file__, "child"])
"""


def test_masks_and_ignored_signals_are_inherited_as_without_plait(record, script):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2, signal.SIGURG])

    plain = subprocess.check_output([sys.executable, script(SIGNAL_STATE)], preexec_fn=prepare, text=True)

    assert record(SIGNAL_STATE, preexec_fn=prepare).done.stdout == plain


@pytest.mark.parametrize(
    "ending, status, exit_code, number",
    [("sys.exit(7)", 7, 7, None), ("os.abort()", -6, None, 6), ("os.kill(os.getpid(), 9)", -9, None, 9)],
)
def test_the_exit_status_is_the_programs(record, ending, status, exit_code, number):
    result = record(f"import os, sys, work; work.spin(0.2); {ending}", status=status)
    totals = result.totals

    assert (totals["exit_code"], totals["signal"], totals["complete"], totals["oom_killed"]) == (
        exit_code,
        number,
        True,
        False,
    )
    assert result.cpu("function=spin") > 0.15


COUNTS_SIGNALS = """
    import os, signal, sys, work
    number = int(sys.argv[1])
    signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    work.spin(0.1)
    print("ready", flush=True)
    signal.sigwait([number])
    count = 1
    while signal.sigtimedwait([number], 0.5):
        count += 1
    work.answer(count)
    signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
"""


def counting_command(script, number):
    return [PLAIT, "record", "-o", "r.plait", sys.executable, script(COUNTS_SIGNALS), str(int(number))]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_sigterm_reaches_the_program_once(script, send):
    command = counting_command(script, signal.SIGTERM)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, signal.SIGTERM)
        assert json.loads(process.stdout.readline()) == 1

    assert process.returncode == -signal.SIGTERM
    assert Recording("r.plait").cpu("function=spin") > 0.05


def read_until(terminal, wanted):
    text = b""
    while wanted not in text:
        text += os.read(terminal, 1)
    return text


def test_ctrl_c_reaches_the_program_once_and_leaves_a_summary(script):
    command = counting_command(script, signal.SIGINT)
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(PLAIT, command)
    read_until(terminal, b"ready\r\n")
    os.write(terminal, b"\x03")

    assert read_until(terminal, b"\n").strip().endswith(b"1")
    read_until(terminal, b"plait report hotspots r.plait")
    assert os.WTERMSIG(os.waitpid(pid, 0)[1]) == signal.SIGINT
    assert Recording("r.plait").totals["complete"]


def test_ctrl_z_stops_the_job_and_fg_resumes_it(script, tmp_path):
    program = script("print('ready', flush=True); print('got', input())")
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe("bash", ["bash", "--norc", "-i"], {**os.environ, "PS1": "prompt>", "HISTFILE": ""})
    os.write(terminal, f"{PLAIT} record -q -o r.plait {sys.executable} {program}\n".encode())
    read_until(terminal, b"ready\r\n")
    os.write(terminal, b"\x1a")
    read_until(terminal, b"Stopped")
    read_until(terminal, b"prompt>")
    os.write(terminal, b"fg; exit\n")
    wait_until(lambda: os.tcgetpgrp(terminal) != pid)
    os.write(terminal, b"words\n")

    read_until(terminal, b"got words")
    assert os.waitpid(pid, 0)[1] == 0
    assert Recording(tmp_path / "r.plait").totals["exit_code"] == 0


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP])
def test_plait_stops_and_goes_on_with_a_program_that_is_signalled_alone(script, number):
    program = script(f"import os; print(os.getpid(), flush=True); os.kill(os.getpid(), {number})")
    command = [PLAIT, "record", "-q", sys.executable, program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=os.setpgrp) as process:
        pid = int(process.stdout.readline())
        assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == number
        os.kill(pid, signal.SIGCONT)

    assert process.returncode == 0


def test_a_program_that_makes_its_own_group_keeps_the_terminal(script):
    program = script("import os; os.setpgrp(); print('got', input())")
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(PLAIT, ["plait", "record", "-q", sys.executable, program])
    os.write(terminal, b"words\n")

    read_until(terminal, b"got words")
    assert os.waitpid(pid, 0)[1] == 0


def test_a_burst_of_group_signals_is_never_added_to(record):
    result = record(
        """
        import os, signal, subprocess, sys, work
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        burst = "import os, time\\nfor i in range(60): os.killpg(0, 10); time.sleep(i % 2 * 0.06 + 0.0001)"
        sender = subprocess.Popen([sys.executable, "-c", burst])
        senders = set()
        while (info := signal.sigtimedwait([signal.SIGUSR1], 0.3)) or sender.poll() is None:
            senders.add(info and info.si_pid)
        work.answer(senders - {None} == {sender.pid})
        """,
        start_new_session=True,
    )

    assert result.answer is True


def test_a_mask_that_siglongjmp_restores_is_noticed(record, build):
    assert record([build.program("jump_out.c")]).done.stdout == "blocked 0, handled 1\n"


def test_a_sample_blocks_all_signals_but_those_that_python_handles(record, python):
    """Blocked, they would go to another thread, and a loop in Python 3.9 to 3.12 would never see them."""
    result = record(
        """
        import ctypes, faulthandler, os, signal
        libc, action = ctypes.CDLL(None), (ctypes.c_uint64 * 4)()
        def unblocked():
            libc.syscall(13 if os.uname().machine == "x86_64" else 134, signal.SIGURG, None, action, 8)
            return {number for number in range(1, 65) if not action[3] >> number - 1 & 1} - {9, 19}

        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, print), signal.signal(signal.SIGTERM, print)
        faulthandler.enable(), faulthandler.register(signal.SIGUSR1, chain=True)
        first = unblocked()
        libc.signal(signal.SIGALRM, libc.getpid)
        print([sorted(first), sorted(unblocked())])
        """,
        python=python,
    )
    assert result.answer == [[signal.SIGALRM, signal.SIGTERM], [signal.SIGTERM]]


@pytest.mark.parametrize("version", ["3.9", "3.12"])
def test_a_busy_main_thread_handles_a_signal_that_went_to_another_thread(record, version):
    """The kernel passes over a thread for which a sample is pending, and these Pythons do not look again."""
    require_perf_events()
    result = record(
        """
        import ctypes, signal, time
        libc, thread, caught = ctypes.PyDLL(None), ctypes.c_ulong(), []
        signal.signal(signal.SIGUSR1, lambda *_: caught.append(True))
        libc.pthread_create(ctypes.byref(thread), None, libc.pause, None)
        libc.pthread_kill(thread, signal.SIGUSR1)
        while not caught and time.thread_time() < 5:
            pass
        print(len(caught))
        """,
        python=interpreters.find(version),
    )

    assert result.answer == 1
