"""Compiles the programs and libraries of tests/programs."""

import platform
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest

from support.interpreters import HOME
from support.plait import PROGRAMS, lacking

NVTX_HEADERS = f"-I{sysconfig.get_path('purelib')}/nvidia/cu13/include"
ITT = HOME.parent / "ittapi"


class Builder:
    def __init__(self, folder):
        self.folder = folder
        self.outputs = {}  # by all that goes into them

    def program(self, source, *flags, name=None, compiler="cc"):
        """Built once. If another test has built something else under that name, it gets its own folder."""
        output = self.folder / (name or source.split(".")[0])
        recipe = (output.name, source, compiler, *map(str, flags))
        if recipe not in self.outputs and output in self.outputs.values():
            output = Path(tempfile.mkdtemp(dir=self.folder), output.name)
        output = self.outputs.setdefault(recipe, output)
        if not shutil.which(compiler):
            lacking(compiler)
        if not output.exists():
            usual = ["-D_GNU_SOURCE", "-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls"]
            subprocess.run(
                [compiler, *usual, PROGRAMS / source, "-o", output, *flags, "-pthread", "-ldl"], check=True
            )
        return output

    def library(self, source, *flags, name=None, compiler="cc"):
        name = name or f"lib{source.split('.')[0]}.so"
        return self.program(source, "-shared", "-fPIC", *flags, name=name, compiler=compiler)

    def itt_flags(self):
        """For a client of Intel's static library."""
        if platform.machine() != "x86_64":
            pytest.skip("conda-forge has Intel's ITT library only for x86-64")
        if not (ITT / "lib/libittnotify.a").exists():
            lacking("Intel's ITT library")
        return f"-I{ITT}/include", ITT / "lib/libittnotify.a"


def go():
    """Debian's is preferred: it comes with its tools and its library compiled, which saves a minute."""
    return shutil.which("go", path="/usr/bin") or shutil.which("go") or lacking("go")
