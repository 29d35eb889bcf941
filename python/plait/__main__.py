"""`python -m plait` runs the plait executable that was installed with this package."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path
from typing import NoReturn


def _candidates() -> Iterator[Path]:
    package = Path(__file__).parent
    with suppress(PackageNotFoundError):
        yield from (
            Path(file.locate()) for file in files("plait") or () if file.parts[-2:] == ("bin", "plait")
        )
    yield package.parent / "bin/plait"  # `pip install --target` moves the files after it has listed them
    yield package.parent.parent / "bin/plait"  # in the build folder


def find_executable() -> Path:
    for path in _candidates():
        if path.is_file():
            return path
    raise FileNotFoundError("plait: the plait executable is not installed; install the package again")


def original_environment() -> dict[bytes, bytes]:
    """The environment without the LC_CTYPE that Python sets for itself in the C locale."""
    environment = dict(os.environb)
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return environment
    environment.pop(b"LC_CTYPE", None)
    for name, _, value in (entry.partition(b"=") for entry in entries):
        if name == b"LC_CTYPE":
            environment[name] = value
    return environment


def main() -> NoReturn:
    # Python ignores these two, and the profiled program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(find_executable(), ["plait", *sys.argv[1:]], original_environment())
    except FileNotFoundError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
