"""What the agent links to. It must never allocate, lock or use stdio inside a signal handler."""

import re
import subprocess

import pytest
from support.plait import AGENT

ANYWHERE = r"""
    access | clock_get(res|time) | environ | errno_location | fcntl | fgetxattr | f?x?stat(at)? | ftruncate
    | get(auxval|e?gid|pagesize|e?uid|p?pid|rlimit|sockopt|tid) | kill | libc_stack_end | madvise | mprotect
    | m(un)?map | prctl | pthread_self | socket | stack_chk_(fail|guard) | syscall
    | mem(r?chr|cmp|p?cpy|move|set) | stpcpy | str(n?cmp|r?chr|chrnul|cpy|c?spn|n?len|str)
    | sig(add|del|empty|or)set | sigismember | setjmp
"""
OUTSIDE_HANDLERS = r"""
    dladdr1? | dlinfo | dl_iterate_phdr | dlopen | dlv?sym | register_atfork | v?snprintf
    | (isoc23_)?strto(l|ull)
    | pthread_attr_(destroy|getstacksize|init) | pthread_key_create | pthread_setspecific
"""
each_build = pytest.mark.parametrize("agent", [AGENT, AGENT.with_name("libplait-agent-memory.so")])


@each_build
def test_it_needs_libc_only_and_binds_at_load(agent):
    dynamic = subprocess.check_output(["readelf", "-d", agent], text=True)
    needed = set(re.findall(r"NEEDED.*\[([a-z]+)", dynamic))

    assert "libc" in needed <= {"libc", "libdl", "libpthread", "ld"}
    assert "NOW" in dynamic


@each_build
def test_it_calls_only_what_is_allowed(agent):
    symbols = subprocess.check_output(["nm", "-D", "--undefined-only", agent], text=True)
    called = re.findall(r" U (\w+)", symbols)
    allowed = re.compile(f"_*({ANYWHERE}|{OUTSIDE_HANDLERS})(_chk)?", re.VERBOSE)

    assert len(called) > 20
    assert [name for name in called if not allowed.fullmatch(name)] == []


@pytest.mark.parametrize("name", ["agent", "agent-memory", "jit"])
def test_it_loads_with_glibc_2_28(name):
    headers = subprocess.check_output(["readelf", "-dV", AGENT.with_name(f"libplait-{name}.so")], text=True)
    needs = headers.partition("Version needs")[2]
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs)), default=0) <= 28 and "PATH" not in headers
