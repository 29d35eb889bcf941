"""`python -m plait.nvtx script.py` runs a script with an NVTX range around every call."""

import argparse
import io
import os
import sys
import types

from plait.nvtx import Profile


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m plait.nvtx", description="Runs a script with a range around every call."
    )
    parser.add_argument(
        "--linenos",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="name ranges by file and line too",
    )
    parser.add_argument("--annotate-cfuncs", action="store_true", help="give C functions ranges too")
    parser.add_argument(
        "command", metavar="SCRIPT [ARGUMENT ...]", nargs=argparse.REMAINDER, help="what to run"
    )
    options = parser.parse_args()
    command = options.command[options.command[:1] == ["--"] :]
    if not command:
        parser.error("a script is needed")
    try:
        with io.open_code(os.path.abspath(command[0])) as file:
            code = compile(file.read(), command[0], "exec", dont_inherit=True)
    except OSError as error:
        parser.error(f"cannot read {command[0]}: {error.strerror}")

    script = types.ModuleType("__main__")
    script.__file__ = command[0]
    sys.modules["__main__"] = script
    sys.argv = command
    sys.path.insert(0, os.path.dirname(os.path.realpath(command[0])))
    with Profile(options.linenos, options.annotate_cfuncs):
        exec(code, vars(script))


if __name__ == "__main__":
    main()
