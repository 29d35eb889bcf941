"""The interpreters that scripts/install-pythons.sh installs."""

import os
import platform
import subprocess
from pathlib import Path

from support.plait import ROOT, lacking

VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]
WITH_PACKAGE = VERSIONS[2:]
HOME = Path(os.environ.get("PLAIT_TEST_PYTHONS", Path.home() / ".cache/plait/pythons"))
SYSTEM = Path("/usr/bin/python3")  # Debian's is static, stripped and built with PGO
# conda-forge has all of these only for x86-64.
OLD_VERSIONS = [
    version
    for version in ["2.6", "2.7", "3.5", "3.6", "3.7"]
    if platform.machine() == "x86_64" or (HOME / version / "bin/python").exists()
]


def find(version):
    path = SYSTEM if version == "system" else HOME / version / "bin/python"
    if not path.exists():
        lacking(f"Python {version}")
    return path


def with_libraries():
    """The interpreter that has the packages of requirements-libraries.txt."""
    path = ROOT / "build/libraries/bin/python"
    if not path.exists():
        lacking("build/libraries, which `make test` installs")
    return path


def minor(python):
    return int(subprocess.check_output([python, "-c", "import sys; print(sys.version_info.minor)"]))


def shared_library(version):
    prefix = find(version).parents[1]
    return prefix, prefix / f"lib/libpython{version}.so.1.0"
