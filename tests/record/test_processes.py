"""Children, the environment, descriptors, and the end of a run."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import interpreters
from support.attaching import running, status_of
from support.plait import AGENT, PLAIT, Recording, plait, wait_until


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_pool_workers_are_in_the_result(record, method, version):
    result = record(
        f"""
        import multiprocessing, os, work

        def job(barrier):
            barrier.wait()
            work.spin(0.2)
            return os.getpid()

        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            with context.Manager() as manager, context.Pool(2) as pool:
                work.answer(pool.map(job, [manager.Barrier(2)] * 2, 1))
        """,
        python=interpreters.find(version),
    )

    for pid in result.answer:
        assert result.cpu(f"pid={pid}", "function=job") == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(command, env={})",
        "os.waitpid(os.posix_spawn(command[0], command, {}), 0)",
        "os.waitpid(os.posix_spawnp('env', ['env', '-i', *command], os.environ), 0)",
        "os.system(shlex.join(command))",
        "libc.pclose(ctypes.c_void_p(libc.popen(shlex.join(command).encode(), b'w')))",
        "os.execve(os.open(command[0], os.O_RDONLY), command, {})",
        "os.execv(command[0], command)",
    ],
)
def test_each_way_to_start_a_program_passes_the_agent_on_unseen(record, script, start):
    child = script(
        """
        import os, sys, work
        def in_child(): work.spin(0.2)
        in_child()
        work.answer([sys.argv[1], [name for name in os.environ if name in ("PLAIT_AGENT", "LD_PRELOAD")]])
        """,
        "child.py",
    )
    result = record(f"""
        import ctypes, os, shlex, subprocess, sys
        libc = ctypes.CDLL(None)
        libc.popen.restype = ctypes.c_void_p
        command = [sys.executable, "{child}", "it's $HOME"]
        {start}
    """)

    assert result.answer == ["it's $HOME", []]
    assert result.cpu("function=in_child") == pytest.approx(0.2, abs=0.05)
    assert result.warnings == []


def test_system_behaves_as_without_plait(record, script):
    source = """
        import os
        for command in ["echo $0 $# \\\\'", "exit 3", "kill -9 $$", "no-such-command", "(", "env | sort", ""]:
            print(os.system(command), flush=True)
    """
    plain = subprocess.run([sys.executable, script(source)], capture_output=True, text=True)
    recorded = record(source).done

    assert (recorded.stdout, recorded.stderr) == (plain.stdout, plain.stderr)


def test_a_killed_child_keeps_its_samples_and_an_exec_is_counted_once(record):
    result = record("""
        import os, signal, sys, time, work

        def killed():
            work.spin(0.3)
            os.kill(os.getpid(), signal.SIGKILL)

        work.spin(0.3)
        if len(sys.argv) == 1:
            os.execv(sys.executable, [sys.executable, __file__, "again"])
        usage = os.wait4(os.fork() or killed(), 0)[2]
        work.answer(time.process_time() + usage.ru_utime + usage.ru_stime)
        os._exit(0)
    """)

    assert result.cpu("function=killed") == pytest.approx(0.3, abs=0.05)
    assert result.totals["cpu_s"] == pytest.approx(result.answer, rel=0.02)
    assert (result.totals["processes"], result.totals["threads"]) == (2, 2)


def test_forks_beside_busy_threads_never_hang_or_mix_rings(record):
    result = record(
        """
        import os, threading, warnings, work
        warnings.simplefilter("ignore")
        done = False

        def churn():
            while not done:
                thread = threading.Thread(target=int)
                thread.start()
                thread.join()

        def in_child():
            work.spin(0.002)
            os._exit(0)

        threading.Thread(target=churn).start()
        statuses = {os.waitpid(os.fork() or in_child(), 0)[1] for _ in range(300)}
        done = True
        work.answer([os.getpid(), list(statuses)])
        """,
        options=["--interval", "500us"],
    )
    pid, statuses = result.answer

    assert statuses == [0] and result.totals["processes"] == 301
    assert result.cpu(f"pid={pid}", "function=in_child") == 0 < result.cpu("function=in_child")


def test_the_program_sees_no_thread_descriptor_variable_or_warning(record, script):
    source = """
        import ctypes, os, sys, work
        work.spin(0.2)
        print(len(os.listdir("/proc/self/task")), sorted(os.listdir("/proc/self/fd")))
        print(list(os.environ.items()), input())
        os.waitpid(os.fork() or os._exit(0), 0)
        try:
            os.wait()
        except ChildProcessError:
            print("no other child")
    """
    python = interpreters.find("3.13")
    plain = subprocess.run([python, "-Wall", script(source)], capture_output=True, text=True, input="typed\n")
    recorded = record([python, "-Wall", "program.py"], options=["--interval", "1ms"], input="typed\n").done

    assert (recorded.stdout, recorded.stderr) == (plain.stdout, "")


@pytest.mark.parametrize("folder", ["plain", "with space:and colon"])
@pytest.mark.parametrize("preload", ["", "libburn.so"])
def test_a_users_preload_is_kept_wherever_plait_is_installed(build, script, tmp_path, folder, preload):
    for part, source in [("bin", PLAIT), ("lib/plait", AGENT)]:
        (tmp_path / folder / part).mkdir(parents=True)
        shutil.copy(source, tmp_path / folder / part)
    preload = preload and str(build.library("burn.c"))
    program = script("""
        import ctypes, os, subprocess, sys, work
        print(repr(os.environ.get("LD_PRELOAD")), hasattr(ctypes.CDLL(None), "descend"), flush=True)
        work.spin(0.1)
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, __file__, "child"], env={})
    """)
    command = [tmp_path / folder / "bin/plait", "record", "-q", "-o", "r.plait", sys.executable, program]
    done = subprocess.run(
        command, env={**os.environ, "LD_PRELOAD": preload}, capture_output=True, text=True, check=True
    )

    assert (done.stdout, done.stderr) == (f"{preload!r} {bool(preload)}\nNone False\n", "")
    assert Recording("r.plait").selected("function=spin")["processes"] == 2


def test_a_program_may_close_every_descriptor(record, tmp_path):
    result = record("""
        import os, work
        os.closerange(3, 65536)
        file = os.open("own.txt", os.O_WRONLY | os.O_CREAT)
        child = os.fork()
        work.spin(0.2)
        os.write(file, b"x")
        child and os.wait()
    """)

    assert (tmp_path / "own.txt").read_text() == "xx"
    assert result.cpu("function=spin") == pytest.approx(0.4, abs=0.06)


def test_a_pipe_ends_when_the_program_closes_it(script):
    reading, writing = os.pipe()
    program = script(f"import os; os.close(1); os.close({writing}); input()")
    command = [PLAIT, "record", "-q", sys.executable, program]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[writing]
    ) as process:
        os.close(writing)
        assert process.stdout.read() == b"" and os.read(reading, 1) == b""
        process.stdin.write(b"\n")

    assert process.returncode == 0


def test_closed_standard_descriptors_stay_closed(script):
    program = script("import os, sys; sys.exit(os.open('/dev/null', 0) + 10 * os.open('/dev/null', 0))")

    assert (
        subprocess.run(
            f"{PLAIT} record -o r.plait {sys.executable} {program} <&- 2>&-", shell=True
        ).returncode
        == 20
    )
    assert Recording("r.plait").totals["exit_code"] == 20


def untouchable(build, kind):
    flags = {"static": ["-static"], "asan": ["-fsanitize=address"]}.get(kind, [])
    path = build.program(
        "print_environment.c", *flags, name=kind, compiler="musl-gcc" if kind == "musl" else "cc"
    )
    if kind == "setuid":
        path.chmod(0o4755)
    return path


@pytest.mark.parametrize(
    "kind, reason", [("static", "statically"), ("asan", "ASan"), ("setuid", "setuid"), ("musl", "glibc")]
)
@pytest.mark.parametrize("as_child", [False, True])
def test_a_program_that_cannot_take_the_agent_runs_untouched_and_is_named(
    record, build, kind, reason, as_child
):
    path = untouchable(build, kind)
    parent = f"import subprocess; subprocess.run(['{path}', 'spin'], env={{'A': '1'}}, check=True)"
    result = record(parent) if as_child else record([path, "spin"], env={"A": "1"})
    message = dict(result.warnings)["not_profiled"]

    assert (result.done.stdout, result.done.stderr) == ("A=1\n", "")
    assert str(path) in message and reason in message
    assert result.totals["unsampled_s"] > 0.19


def test_a_child_whose_user_cannot_read_the_agent_is_left_alone(tmp_path, script):
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    for part, source in [("bin", PLAIT), ("lib/plait", AGENT)]:
        (tmp_path / part).mkdir(parents=True)
        shutil.copy(source, tmp_path / part)
    (tmp_path / "lib").chmod(0o700)
    program = script("import os; os.setgid(65534); os.setuid(65534); os.execv('/bin/echo', ['echo', 'fine'])")
    done = subprocess.run(
        ["bin/plait", "record", "-q", "-o", "r.plait", sys.executable, program], capture_output=True
    )

    assert (done.stdout, done.stderr) == (b"fine\n", b"")
    assert "cannot read" in dict(Recording("r.plait").warnings)["not_profiled"]


def test_no_children_records_the_first_process_only(record):
    result = record(
        """
        import os, subprocess, sys, work
        subprocess.run([sys.executable, "-c", "import work; work.spin(0.3)"])
        child = os.fork()
        work.spin(0.2)
        child and os.wait()
        """,
        options=["--no-children"],
    )

    assert result.totals["processes"] == 1
    assert result.cpu("function=spin") == pytest.approx(0.2, abs=0.05)


LEAVES_A_CHILD = """
    import os, pathlib, sys, time, work
    reading, writing = os.pipe()
    if pid := os.fork():
        os.read(reading, 1)
        work.answer(pid)
        sys.exit(5)
    os.close(1), os.close(2), os.write(writing, b"x")
    while len(sys.argv) > 1 and not os.path.exists("go"):
        time.sleep(0.01)
    work.spin(0.5)
    timers = pathlib.Path("/proc/self/timers")
    pathlib.Path("left").write_text(timers.read_text() if timers.exists() else "")
    os.rename("left", "timers")
"""


def test_a_child_that_lives_on_is_named_and_its_agent_turned_off(record, tmp_path):
    result = record(LEAVES_A_CHILD, "wait", status=5)
    (tmp_path / "go").touch()
    wait_until((tmp_path / "timers").exists)

    assert f"pid {result.answer}" in dict(result.warnings)["children_running"]
    assert (tmp_path / "timers").read_text() == ""


def test_wait_children_goes_on_until_the_last_one_ends(record):
    result = record(LEAVES_A_CHILD, options=["--wait-children"], status=5)

    assert result.cpu("function=spin") == pytest.approx(0.5, abs=0.05)
    assert result.warnings == []


def test_when_the_recorder_is_killed_the_program_runs_on_and_the_result_opens(script):
    program = script("""
        import select, subprocess, sys, work
        while not select.select([0], [], [], 0)[0]:
            work.spin(0.05)
        work.spin(1.5)
        subprocess.run(["echo", "alive"])
    """)
    result = Recording("r.plait")
    command = [PLAIT, "record", "-o", result.path, sys.executable, program]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        wait_until(lambda: plait("report", result.path, status=None).returncode == 0)
        seen_while_running = wait_until(lambda: (cpu := result.cpu("function=spin")) > 0.5 and cpu)
        process.kill()
        process.wait()
        process.stdin.close()
        assert process.stdout.read() == b"alive\n"

    assert result.cpu("function=spin") >= seen_while_running
    assert result.totals["complete"] is False and result.totals["exit_code"] is None
    assert "incomplete" in dict(result.warnings)
    assert any(row["text"] == "def spin(seconds):" for row in result.rows("source", "--function", "spin"))


@pytest.mark.parametrize(
    "limit, value",
    [(resource.RLIMIT_FSIZE, 1 << 20), (resource.RLIMIT_AS, 60 << 20), (resource.RLIMIT_SIGPENDING, 0)],
)
def test_a_program_under_tight_limits_is_unharmed(record, script, limit, value):
    child = script("import work; work.spin(0.2); print('fine')", "child.py")
    result = record(f"""
        import os, resource, sys
        resource.setrlimit({limit}, ({value}, {value}))
        os.execv("{interpreters.find("system")}", ["python3", "{child}"])
    """)

    assert result.done.stdout == "fine\n" and result.totals["cpu_s"] > 0.2
    assert result.cpu("function=spin") > 0.15 or "no_timer" in dict(result.warnings)


def test_a_program_does_not_live_on_until_a_late_recorder_hears_of_its_end(script):
    program = script("""
        import os, signal
        os.kill(os.getppid(), signal.SIGSTOP)
        print("stopped", os.getpid(), sep="\\n", flush=True)
    """)
    with running([PLAIT, "record", "-q", "-o", "r.plait", sys.executable, program]) as recorder:
        pid = int(recorder.stdout.readline())
        wait_until(lambda: status_of(pid, "State")[0].startswith("Z"))
        time.sleep(1)
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    result = Recording("r.plait")

    assert result.rows("threads")[0]["life_s"] < result.totals["elapsed_s"] - 0.7 and result.warnings == []


def test_plait_can_record_plait(record, script):
    outer = record(
        [PLAIT, "record", "-q", "-o", "inner.plait", sys.executable, script("import work; work.spin(0.2)")]
    )

    assert Recording("inner.plait").cpu("function=spin") > 0.15
    assert outer.cpu("process=plait") > 0


def test_ranks_come_from_the_launchers_variables(record):
    result = record("""
        import os, subprocess, sys
        for rank in "01":
            subprocess.run([sys.executable, "-c", "import work; work.spin(0.1)"], env={"RANK": rank})
    """)
    rows = result.rows("hotspots", "--group-by", "rank,host")

    assert {(row["rank"], row["host"]) for row in rows} == {
        (rank, os.uname().nodename) for rank in (None, 0, 1)
    }


def test_the_result_holds_nothing_from_the_environment(record):
    result = record("import work; work.spin(0.1)", env={**os.environ, "API_KEY": "s3cr3t-value"})

    assert b"s3cr3t" not in result.path.read_bytes()
