"""The agent offers a program the calls that its libc has, in the versions that it asks for."""

import platform
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from support.interpreters import HOME
from support.plait import AGENT, lacking

AGENTS = [AGENT, AGENT.with_name("libplait-agent-memory.so")]
# The agent's own entry points, and C++'s operators, which work without a library behind them.
NOT_OF_LIBC = re.compile(r"plait_|InitializeInjectionNvtx|__itt_|_Z")
WITHHELD = "@PLAIT_IF_PRESENT"


@pytest.fixture(scope="module")
def sysroot():
    return next(HOME.parent.glob("glibc-2.28/*/sysroot"), None) or lacking("glibc 2.28")


@pytest.fixture(autouse=True)
def text_without_interpreter(in_empty_folder):
    Path("text").write_text("echo the shell ran this\n")
    Path("text").chmod(0o755)


def exports(library):
    """For each function, its address by its version: "", "@OLD" or "@@DEFAULT"."""
    table = subprocess.check_output(["readelf", "-W", "--dyn-syms", library], text=True)
    found = defaultdict(dict)
    for address, name, version in re.findall(r": (\w+) +\w+ I?FUNC .* \d+ (\w+)(\S*)$", table, re.MULTILINE):
        found[name][version] = address
    return dict(found)


def wrappers(agent):
    return {name: versions for name, versions in exports(agent).items() if not NOT_OF_LIBC.match(name)}


def old_libraries(sysroot):
    """Those that the agent itself needs, and that are therefore always loaded."""
    return [sysroot / "lib64" / name for name in ("libc.so.6", "libpthread.so.0", "libdl.so.2")]


def build_for_old_glibc(build, sysroot, *flags, name):
    libraries = sysroot / "lib64"
    return build.program(
        "libc_versions.c",
        f"--sysroot={sysroot}",
        f"-B{sysroot}/usr/lib64",
        f"-L{libraries}",
        f"-L{sysroot}/usr/lib64",
        *flags,
        name=name,
    )


def to_run_on(sysroot):
    loader = sysroot / "lib64/ld-2.28.so"
    return f"-Wl,--dynamic-linker={loader}", f"-Wl,--disable-new-dtags,-rpath,{loader.parent}"


@pytest.mark.parametrize("agent", AGENTS, ids=["usual", "memory"])
def test_a_call_that_glibc_2_28_lacks_is_withheld(agent, sysroot):
    """If this fails for a new wrapper, list it in src/target/agent/core/versions.c."""
    in_old_glibc = set().union(*map(exports, old_libraries(sysroot)))

    newer = {name: list(versions) for name, versions in wrappers(agent).items() if name not in in_old_glibc}

    assert "sem_clockwait" in newer
    assert newer == {name: [WITHHELD] for name in newer}


@pytest.mark.parametrize("agent", AGENTS, ids=["usual", "memory"])
def test_a_call_whose_versions_differ_is_wrapped_by_version(agent, sysroot):
    """If this fails for a new wrapper, list it in the version script and in libc_current_version."""
    own_libc = subprocess.check_output(["cc", "-print-file-name=libc.so.6"], text=True).strip()
    ours = wrappers(agent)
    assert len(ours) > 50

    for library in [*old_libraries(sysroot), own_libc]:
        for name, versions in exports(library).items():
            if name in ours and len(set(versions.values())) > 1:
                assert set(ours[name]) <= set(versions), name


@pytest.mark.parametrize("analysis", ["threading", "all"])
@pytest.mark.parametrize("runs_on", ["2.28", "this"])
def test_a_program_finds_the_same_calls_as_without_plait(record, build, sysroot, runs_on, analysis):
    flags = to_run_on(sysroot) if runs_on == "2.28" else ()
    program = build_for_old_glibc(build, sysroot, *flags, name=f"versions-on-{runs_on}")
    command = [program, *wrappers(AGENTS[1])]
    alone = subprocess.check_output(command, text=True)

    result = record(command, options=["-a", analysis])

    assert result.done.stdout == alone
    assert "./text: Exec format error" in alone
    assert runs_on != "2.28" or "sem_clockwait: absent" in alone
    # The wait is too short to be found from outside, so it has passed a wrapper.
    assert any("emaphore" in row["object"] for row in result.rows("waits"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has an older posix_spawn")
@pytest.mark.parametrize("runs_on", ["2.28", "this"])
def test_a_program_keeps_the_first_posix_spawn(record, build, sysroot, runs_on):
    flags = to_run_on(sysroot) if runs_on == "2.28" else ()
    program = build_for_old_glibc(build, sysroot, "-DFIRST_SPAWN", *flags, name=f"first-spawn-on-{runs_on}")

    result = record([program])

    assert result.done.stdout.count("the shell ran this") == 2
    assert any("true" in row["process"] for row in result.rows("hotspots", "--group-by=process"))
