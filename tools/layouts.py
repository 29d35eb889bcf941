"""Print src/common/cpython/layouts.inc, from the headers of the given interpreters.

The headers of a 64-bit Linux build serve for both architectures. The one that this machine is not
needs Debian's cross compiler for it, and qemu-user. The row of a version that is not given stays as it is,
since conda-forge lacks some for aarch64.
"""

from __future__ import annotations

import platform
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

PROBE = Path(__file__).with_name("layout_probe.c")
TABLE = Path(__file__).parents[1] / "src/common/cpython/layouts.inc"
ROW = re.compile(r"^\{\n +\.major = (\d+), \.minor = (\d+), \.free_threaded = (\d),$.*?^\},", re.M | re.S)
DESCRIBE = """
import sys
try:
    from sysconfig import get_config_var
except ImportError:
    from distutils.sysconfig import get_config_var
print("%d %d %d" % (sys.version_info[:2] + (get_config_var("Py_GIL_DISABLED") or 0,)))
print(get_config_var("INCLUDEPY"))
"""

Fields = dict[str, tuple[int, int]]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def probe(include: str, machine: str) -> Fields:
    """Each field's offset, and its place in _Py_DebugOffsets."""
    native = machine == platform.machine()
    compiler = "cc" if native else f"{machine}-linux-gnu-gcc"
    emulator = [] if native else [f"qemu-{machine}"]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "probe")
        includes = [f"-I{include}", f"-I{include}/internal", f"-I{include}/internal/mimalloc"]
        output(compiler, "-O1", "-DNDEBUG", "-static", "-w", *includes, PROBE, "-o", program)
        lines = [line.split() for line in output(*emulator, program).splitlines()]
    return {name: (int(offset), int(place)) for name, offset, place in lines}


def initializer(name: str, values: dict[str, str]) -> str:
    fields = " ".join(f".{field}={value}," for field, value in values.items() if value != "0")
    body = textwrap.fill(fields, 110, initial_indent=" " * 8, subsequent_indent=" " * 8)
    return f"    .{name} = {{\n{body}\n    }},\n" if fields else ""


def row(python: str) -> tuple[tuple[int, ...], str]:
    build, include = output(python, "-c", DESCRIBE).splitlines()
    major, minor, free_threaded = map(int, build.split())
    intel, arm = probe(include, "x86_64"), probe(include, "aarch64")

    def column(index: int) -> dict[str, str]:
        pairs = {name: (intel[name][index], arm[name][index]) for name in intel}
        return {name: str(a) if a == b else f"BY_ARCH({a},{b})" for name, (a, b) in pairs.items()}

    head = f"{{\n    .major = {major}, .minor = {minor}, .free_threaded = {free_threaded},\n"
    body = initializer("offsets", column(0)) + initializer("stated_at", column(1))
    return (major, minor, free_threaded), head + body + "},"


def main(pythons: list[str]) -> None:
    print("// Made by `make layouts`. Do not edit.")
    rows = {tuple(map(int, match.groups())): match[0] for match in ROW.finditer(TABLE.read_text())}
    rows.update(map(row, pythons))
    for _, text in sorted(rows.items()):
        print(text)


if __name__ == "__main__":
    main(sys.argv[1:])
