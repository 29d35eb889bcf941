"""Attaching: what it follows, how it ends, where it reaches, and what it refuses."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import interpreters
from support.attaching import attached, children_of, in_both_ways, is_left_alone, running, started, status_of
from support.plait import PLAIT, Recording, names, plait, wait_until

needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can make namespaces and change users")

# It runs each line of its input, and answers with an empty one.
OBEDIENT = """
    import os, subprocess, sys, threading, time, work
    def job(): work.spin(0.2)
    def spawn(function, name):
        thread = threading.Thread(target=function, name=name)
        thread.start()
        return thread
    for line in iter(lambda: print(flush=True) or sys.stdin.readline(), ""):
        exec(line)
"""


def tell(target, line):
    target.stdin.write(f"{line}\n")
    target.stdin.flush()
    assert target.stdout.readline() == "\n", target.stderr.read()


@pytest.fixture
def target(script):
    # In a process group of its own, so that no orphan of another test can be taken for its child.
    with running([sys.executable, script(OBEDIENT)], preexec_fn=os.setpgrp) as process:
        yield process


def wait_until_found(result, thread, count):
    """Lets plait come to each of the threads of that name, which wait."""
    query = ["waits", f"--filter=thread={thread}"]
    wait_until(
        lambda: sum(row["count"] for row in result.rows(*query) if row["wait_kind"] == "lock") >= count
    )


def refusal(*arguments, status=125, **keywords):
    (line,) = plait(*map(str, arguments), status=status, **keywords).stderr.splitlines()
    assert not list(Path().glob("*.plait"))
    return line


@in_both_ways
def test_new_threads_and_children_are_followed_and_earlier_work_is_left_out(target, way):
    tell(target, "work.spin(0.3)")
    with attached(target.pid, *way) as result:
        tell(target, "spawn(job, 'newcomer').join()")
        tell(target, "os.waitpid(os.fork() or os._exit(job() or 0), 0)")
        tell(
            target,
            "subprocess.run([sys.executable, '-c', 'import work\\ndef fresh(): work.spin(0.2)\\nfresh()'])",
        )

    assert result.cpu("thread=newcomer", "function=job") == pytest.approx(0.2, abs=0.04)
    assert result.cpu(f"pid!={target.pid}", "function=job") == pytest.approx(0.2, abs=0.04)
    assert result.cpu("function=fresh") == pytest.approx(0.2, abs=0.06)
    assert result.cpu(f"pid={target.pid}", "thread=MainThread") < 0.1 and result.warnings == []
    assert is_left_alone(target.pid)


@in_both_ways
def test_an_exec_is_followed_and_the_targets_exit_ends_the_recording(target, way):
    command = [PLAIT, "record", "-o", "r.plait", "--pid", target.pid, *way]
    with started(command) as recorder:
        wait_until(lambda: "1 process" in plait("control", "status", "r.plait", status=None).stdout)
        target.communicate("os.execv(sys.executable, ['python', '-c', 'import work; work.spin(0.3)'])\n")
        summary = recorder.communicate()[1]

    assert recorder.returncode == 0 and "plait: wrote r.plait" in summary
    assert Recording("r.plait").cpu("function=spin") == pytest.approx(0.3, abs=0.06)


@in_both_ways
def test_a_duration_and_a_name(script, way):
    name = f"service-{uuid.uuid4().hex}"
    with running([sys.executable, "-u", script("print()\nwhile True: pass", f"{name}.py")]) as target:
        plait("record", "--process", name, "--duration", "1s", *way)
        assert target.poll() is None
    totals = Recording(f"{name}-1.plait").totals

    assert totals["elapsed_s"] >= 1 and totals["samples"] > 3 and totals["cpu_s"] <= totals["elapsed_s"]


def test_a_thread_that_is_blocked_is_not_woken_and_no_memory_is_written(target):
    def state():
        wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text() != "running\n")
        return [Path(f"/proc/{target.pid}/{file}").read_text() for file in ("schedstat", "maps")]

    before = wait_until(lambda: (first := state()) == state() and first)
    plait("record", "-o", "r.plait", "--pid", str(target.pid), "--duration", "1s")
    plait("dump", "--pid", str(target.pid))

    assert state() == before
    (row,) = Recording("r.plait").rows("waits")
    assert (row["wait_kind"], row["unfinished"]) == ("io", 1) and row["wait_s"] > 0.75


@in_both_ways
def test_a_deadlock_from_before_shows_its_locks(target, way):
    tell(target, "one = threading.Lock(); one.acquire(); spawn(lambda: one.acquire(), 'stuck')")
    tell(target, "work.until_others_block()")
    with attached(target.pid, *way) as result:
        wait_until_found(result, "stuck", 1)
        tell(target, "time.sleep(0.5)")
    (row,) = result.rows("waits", "--filter=thread=stuck")

    assert row["object"].startswith("Lock at") and row["unfinished"] and row["wait_s"] > 0.3


def test_the_agent_leaves_no_hook_timer_or_handler_behind(target):
    tell(target, "import ctypes; held = (ctypes.c_void_p * 5)()")
    tell(target, "def hook(): ctypes.pythonapi.PyMem_GetAllocator(2, held); return list(held)")
    tell(
        target, "def caught(): return [its for its in open('/proc/self/status') if its.startswith('SigCgt')]"
    )
    tell(
        target, "def state(): return hook(), caught(), sorted(os.listdir('/proc/self/fd')), dict(os.environ)"
    )
    tell(target, "before = state()")
    for _ in range(2):
        with attached(target.pid, "--inject", "-a", "all") as result:
            tell(target, "assert hook() != before[0]; job()")
        tell(target, "job(); assert state() == before, (state(), before)")

        assert result.cpu("function=job") == pytest.approx(0.2, abs=0.04)


def test_the_agent_goes_to_rest_when_plait_is_killed(target):
    with started([PLAIT, "record", "-o", "r.plait", "--pid", target.pid, "--inject", "-a", "all"]):
        wait_until(lambda: "1 process" in plait("control", "status", "r.plait", status=None).stdout)
    tell(target, "job()")
    with attached(target.pid, "--inject") as result:
        tell(target, "job()")

    assert result.cpu("function=job") == pytest.approx(0.2, abs=0.04)


def test_constructors_keep_their_order_under_the_agent(target, build):
    libraries = []
    for part in "FIRST", "SECOND", "THIRD", "FOURTH":
        needs = ["-Wl,--no-as-needed", *map(str, libraries[-1:])]
        libraries.append(build.library("constructors.c", f"-D{part}", *needs, name=f"lib{part}.so"))
    tell(target, f"import ctypes; work.load('{libraries[0]}')")
    with attached(target.pid, "--inject"):
        tell(target, f"assert ctypes.c_bool.in_dll(work.load('{libraries[-1]}'), 'was_ready')")


def test_short_children_count_once(target):
    child = "subprocess.run([sys.executable, '-Sc', 'import time\\nwhile time.process_time() < 0.015: pass'])"
    with attached(target.pid) as result:
        tell(target, "before = sum(os.times()[:4])")
        tell(target, f"for _ in range(60): {child}")
        tell(target, "open('used', 'w').write(str(sum(os.times()[:4]) - before)); job()")

    assert result.totals["cpu_s"] == pytest.approx(float(Path("used").read_text()) + 0.2, abs=0.09)


def test_a_child_that_is_found_between_vfork_and_exec(target):
    """It stays there until somebody opens the other end of its input."""
    os.mkfifo("input")
    tell(target, "reading = [(os.POSIX_SPAWN_OPEN, 0, 'input', os.O_RDONLY, 0)]")
    tell(target, "command = ['python', '-c', 'import work\\ndef fresh(): work.spin(0.2)\\nfresh()']")
    with attached(target.pid) as result, started(["sh", "-c", "sleep 0.2; : > input"]):
        tell(
            target, "os.waitpid(os.posix_spawn(sys.executable, command, os.environ, file_actions=reading), 0)"
        )

    assert result.cpu("function=fresh") == pytest.approx(0.2, abs=0.06) and result.warnings == []


def test_a_child_whose_parent_ends_at_once_is_followed(script):
    orphan = script("import work\ndef adrift(): work.spin(0.3)\nadrift()\nopen('done', 'w')", "orphan.py")
    with running([sys.executable, script(OBEDIENT)], start_new_session=True) as target:  # noqa: SIM117
        with attached(target.pid) as result:
            tell(target, f"os.system('{sys.executable} {orphan} &')")
            wait_until(Path("done").exists)

    assert result.cpu("function=adrift") == pytest.approx(0.3, abs=0.06)


def test_a_daemon_that_leaves_the_process_group_is_followed(target):
    tell(target, "def serve(): job(); open('done', 'w'); os._exit(0)")
    tell(target, "def detach(): os.setsid(); os._exit(0) if os.fork() else serve()")
    with attached(target.pid) as result:
        tell(target, "os.waitpid(os.fork() or detach(), 0)")
        wait_until(Path("done").exists)

    assert result.cpu("function=serve") > 0.1


# It tells who has adopted it, works, and stays until its input is closed.
DETACHED_JOB = """
    import os, pathlib, sys, time
    pathlib.Path("new").write_text(f"{os.getpid()} {os.getppid()}"), os.rename("new", "begun")
    with open("gate") as gate:
        def adrift():
            end = time.process_time() + 0.2
            while time.process_time() < end: sum(range(10000))
        adrift()
        open("done", "w").close()
        gate.read()
"""


def record_detached_job(target, starter):
    """The watcher is stopped while `starter` runs, so that it sees nothing of the job's parent."""
    os.mkfifo("gate")
    with ExitStack() as stack, attached(target.pid) as result:
        (watcher,) = children_of(result.recorder.pid)
        os.kill(watcher, signal.SIGSTOP)
        try:
            wait_until(lambda: set(status_of(watcher, "State")) == {"T (stopped)"})
            starter()
            wait_until(Path("begun").exists)
        finally:
            os.kill(watcher, signal.SIGCONT)
        # The watcher has come round once it has found a thread that started later.
        tell(target, "spawn(threading.Event().wait, 'later')")
        wait_until_found(result, "later", 1)
        stack.enter_context(open("gate", "w"))
        wait_until(Path("done").exists)
        result.job, result.adopter = map(int, Path("begun").read_text().split())
    return result


@pytest.mark.parametrize("start", ["os.system({!r})", "kept = subprocess.Popen({!r}, shell=True)"])
def test_a_job_that_detaches_itself_at_once_is_followed(target, script, start):
    command = f"setsid {sys.executable} -S {script(DETACHED_JOB, 'job.py')} </dev/null >/dev/null 2>&1 &"
    result = record_detached_job(target, lambda: tell(target, start.format(command)))

    is_followed = result.cpu(f"pid={result.job}", "function=adrift") > 0
    # Of a subreaper's child it is not certain whose it was.
    assert is_followed or (result.adopter != 1 and "detached_processes" in dict(result.all_warnings))


def test_a_detached_job_with_another_environment_gets_a_warning(target, script):
    command = f"setsid env -i A=1 {sys.executable} -S {script(DETACHED_JOB, 'job.py')} &"
    result = record_detached_job(target, lambda: tell(target, f"os.system({command!r})"))

    assert result.job not in [row["pid"] for row in result.rows("threads")]
    assert "--inject" in dict(result.all_warnings)["detached_processes"]


def test_a_sibling_in_a_new_session_is_not_taken_for_a_child(target, script):
    with ExitStack() as stack:

        def start():
            command = [sys.executable, "-S", script(DETACHED_JOB, "job.py")]
            variables = os.fsdecode(Path(f"/proc/{target.pid}/environ").read_bytes()).split("\0")[:-1]
            environment = dict(variable.split("=", 1) for variable in variables)
            stack.enter_context(started(command, start_new_session=True, env=environment))
            tell(target, "os.system('true')")

        result = record_detached_job(target, start)

    assert result.job not in [row["pid"] for row in result.rows("threads")]


def test_threads_that_are_too_short_for_a_look_get_a_warning(target):
    with attached(target.pid) as result:
        tell(target, "before = time.process_time()")
        tell(
            target,
            "while time.process_time() < before + 0.5: spawn(lambda: sum(range(20000)), 'brief').join()",
        )

    assert result.totals["cpu_s"] == pytest.approx(0.5, abs=0.05)
    assert "--inject" in dict(result.all_warnings)["uneven_samples"]


@in_both_ways
def test_many_parked_threads_keep_their_waits(target, way):
    tell(target, "threading.stack_size(256 << 10); never, later = threading.Event(), threading.Event()")
    tell(target, "parked = [spawn(never.wait, 'parked') for _ in range(500)]")
    tell(target, "woken = [spawn(later.wait, 'woken') for _ in range(100)]; work.until_others_block()")
    with attached(target.pid, *way) as result:
        wait_until_found(result, "woken", 100)
        tell(target, "time.sleep(0.5); before = time.process_time()")
        tell(target, "for _ in range(15): time.sleep(0.1)")
        tell(target, "assert time.process_time() - before < 0.03")
        tell(target, "later.set(); [its.join() for its in woken]")
    rows = result.rows("threads", "--limit", "1000")
    parked, woken = ([row for row in rows if row["thread"] == name] for name in ("parked", "woken"))

    assert (len(parked), len(woken)) == (500, 100)
    assert sum(row["lock_wait_s"] for row in parked) > 0.98 * sum(row["life_s"] for row in parked)
    # Each has waited through the two seconds. How long it lives after that depends on the machine's load.
    assert min(row["lock_wait_s"] for row in woken) > 1.8
    assert result.rows("threads", "--filter=thread=MainThread")[0]["sleep_s"] > 1.3


def test_a_wait_from_before_the_injection_ends_when_it_did_however_late_plait_looks(target):
    tell(target, "later = threading.Event()")
    tell(target, "woken = [spawn(later.wait, 'woken') for _ in range(20)]; work.until_others_block()")
    with attached(target.pid, "--inject") as result:
        wait_until_found(result, "woken", 20)
        result.recorder.send_signal(signal.SIGSTOP)
        tell(target, "time.sleep(1); later.set(); [its.join() for its in woken]")
        result.recorder.send_signal(signal.SIGCONT)
    waits = sorted(row["lock_wait_s"] for row in result.rows("threads", "--filter=thread=woken"))

    assert len(waits) == 20 and waits[0] > 0.99


def test_ranges_that_begin_after_the_injection(package, script):
    with running([sys.executable, script(OBEDIENT)]) as target:
        tell(target, "from plait import nvtx; nvtx.push_range('before')")
        with attached(target.pid, "--inject") as result:
            tell(target, "with nvtx.annotate('during', domain='d'): job()")
            tell(target, "nvtx.pop_range()")

    assert list(result.ranges()) == ["during"] and result.warnings == []
    assert result.cpu("range=during") == pytest.approx(0.2, abs=0.04)


@in_both_ways
def test_a_deleted_interpreter_and_an_upgraded_library(script, build, tmp_path, way):
    python = interpreters.find("3.12")
    shutil.copy(python, "python")
    shutil.copy(build.library("burn.c"), "lib.so")
    environment = {**os.environ, "PYTHONHOME": str(python.parents[1])}
    environment["LD_LIBRARY_PATH"] = str(python.parents[1] / "lib")
    with running([tmp_path / "python", script(OBEDIENT)], env=environment) as target:
        tell(target, "library = work.load('./lib.so')")
        os.unlink("python")
        os.replace(
            shutil.copy(build.library("plugin.c", "-DNAME=other", name="libupgrade.so"), "new.so"), "lib.so"
        )
        with attached(target.pid, *way) as result:
            tell(target, "job(); library.burn(work.seconds(0.2))")

    assert result.cpu("function=job") == pytest.approx(0.2, abs=0.04)
    assert result.cpu("module=lib.so") == pytest.approx(0.2, abs=0.04) and result.cpu("function=other") == 0
    if os.getuid() == 0:
        assert result.cpu("function=burn") > 0.15 and result.warnings == []
    else:
        assert "library_unreadable" in dict(result.warnings)


@needs_root
@in_both_ways
def test_a_target_in_a_container(script, build, tmp_path, way):
    """Its files are under a name that means another file outside, and plait's own are hidden from it."""
    for folder in "inside", "seen":
        Path(folder).mkdir()
    for file in script(OBEDIENT), "work.py", build.library("burn.c"):
        shutil.copy(file, "inside")
    Path("seen/program.py").write_text("# not the program\n" * 20)
    setup = 'mount --bind inside seen && mount -t tmpfs none "$0" && cd seen && exec "$1" program.py'
    namespaces = ["unshare", "--mount", "--pid", "--net", "--ipc", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*namespaces, "true"]).returncode:
        pytest.skip("this machine does not permit namespaces")
    command = [*namespaces, "sh", "-c", setup, PLAIT.parents[1], interpreters.find("3.12")]
    with running(command) as outside:
        (pid,) = children_of(outside.pid)
        tell(outside, "library = work.load('./libburn.so'); assert os.getpid() == 1")
        with attached(pid, *way) as result:
            wait_until(lambda: any(row["wait_kind"] == "io" for row in result.rows("waits")))  # from before
            tell(outside, "spawn(job, 'worker').join(); library.burn(work.seconds(0.2))")
        assert "exec(line)" not in (text := plait("dump", "--pid", str(pid)).stdout) and "readline()" in text

    assert result.cpu("thread=worker", "function=job") == pytest.approx(0.2, abs=0.04)
    assert result.cpu(f"pid={pid}", "function=burn") == pytest.approx(0.2, abs=0.04)
    assert "def job(): work.spin(0.2)" in result.text("source", "--function", "job")
    assert (
        names(result.stacks("function=burn", frames="python")[0])[0] == "<module>" and result.warnings == []
    )


@pytest.mark.parametrize("command, status", [("record", 125), ("dump", 1), ("top", 1)])
def test_no_such_process(command, status):
    assert "no such process; `pgrep" in refusal(command, "--pid", 2**31 - 1, status=status)
    assert "no process is named 'no-such-name'" in refusal(
        command, "--process", "no-such-name", status=status
    )


def test_several_matches_are_listed(script):
    program = script(OBEDIENT, f"twin-{uuid.uuid4().hex}.py")
    with running([sys.executable, program]) as one, running([sys.executable, program]) as two:
        line = refusal("record", "--process", program.name)

    assert f"{one.pid} (" in line and f"{two.pid} (" in line and line.endswith("choose one with --pid")


def check_doctor_says_the_same(line, pid, prefix=(PLAIT,)):
    doctor = subprocess.run([*prefix, "doctor", "--pid", str(pid)], capture_output=True, encoding="utf-8")
    assert doctor.returncode == 1 and line.removeprefix("plait: ") in re.sub(r"\s+", " ", doctor.stdout)


def test_one_that_is_traced_already(target):
    seize = 0x4206
    assert ctypes.CDLL(None).ptrace(seize, target.pid, None, None) == 0
    line = refusal("record", "--pid", target.pid)

    assert f"(pid {os.getpid()}) is already tracing it; detach that first" in line
    check_doctor_says_the_same(line, target.pid)


def said_by(prefix, *arguments):
    done = subprocess.run([*prefix, *map(str, arguments)], capture_output=True, encoding="utf-8")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 125
    return line


@needs_root
def test_another_users_process_and_root_without_the_capability():
    with running(["sh", "-c", "echo; read line"], user=65534) as target:
        prefix = ["setpriv", "--bounding-set", "-sys_ptrace", PLAIT]
        line = said_by(prefix, "record", "--pid", target.pid)

        assert "it belongs to nobody; start the container with `--cap-add SYS_PTRACE`" in line
        check_doctor_says_the_same(line, target.pid, prefix)


def test_a_seccomp_filter_like_dockers(target, build):
    prefix = [build.program("without_calls.c"), PLAIT]
    line = said_by(prefix, "record", "--pid", target.pid)

    assert "seccomp" in line and "--cap-add SYS_PTRACE" in line
    check_doctor_says_the_same(line, target.pid, prefix)


@needs_root
def test_yama(target):
    """A kernel without it refuses too when the target has a capability that plait lacks."""
    setup = "mount -t tmpfs none /proc/sys/kernel && mkdir $0 && echo 2 > $0/ptrace_scope && exec $@"
    prefix = ["unshare", "--mount", "sh", "-c", setup, "/proc/sys/kernel/yama"]
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("this machine does not permit namespaces")
    prefix += ["setpriv", "--bounding-set", "-sys_ptrace", PLAIT]
    line = said_by(prefix, "record", "--pid", target.pid)

    assert "ptrace_scope is 2" in line and "`sudo sysctl kernel.yama.ptrace_scope=0`" in line
    check_doctor_says_the_same(line, target.pid, prefix)


@pytest.mark.parametrize(
    "options, words",
    [
        (["-a", "memory"], "the memory analysis needs the agent in the process; add --inject"),
        (["--duration", "1s", "--kill"], "--kill is only for a program that plait starts"),
        (["true"], "'true' is one too many"),
        (["--process", "x"], "name one process"),
    ],
)
def test_options_that_do_not_go_with_attaching(target, options, words):
    assert words in plait("record", "--pid", str(target.pid), *options, status=125).stderr


def test_injection_is_refused_where_it_is_not_safe(target, build):
    with running([build.program("bystander.c", "-static", name="static-bystander"), "read"]) as static:
        assert "not dynamically linked with glibc" in refusal("record", "--pid", static.pid, "--inject")
        assert static.communicate("end") == ("1\n", "")
    target.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    assert f"it is stopped, until `kill -CONT {target.pid}`" in refusal(
        "record", "--pid", target.pid, "--inject"
    )


def test_a_thread_inside_the_loader_is_not_borrowed(target):
    callback = "ctypes.CFUNCTYPE(ctypes.c_int)(lambda: print(flush=True) or len(input()))"
    tell(target, f"import ctypes; ctypes.CDLL(None).dl_iterate_phdr({callback}, None)")

    assert "where it could safely load a library" in refusal("record", "--pid", target.pid, "--inject")
    tell(target, "go on")
    assert is_left_alone(target.pid)


def test_a_second_injection_meanwhile_is_refused_but_reading_is_not(target):
    with attached(target.pid, "--inject") as result:
        second = plait("record", "--pid", str(target.pid), "--inject", status=125)
        assert "<module>" in plait("dump", "--pid", str(target.pid)).stdout
        tell(target, "job()")

    assert "another plait is recording it" in second.stderr
    assert result.cpu("function=job") == pytest.approx(0.2, abs=0.04)
