"""plait, a profiler for Python programs with native code. See `plait --help`."""

from plait._annotate import pause, resume

TYPE_CHECKING = False  # importing typing would take longer than all the rest
if TYPE_CHECKING:
    from plait._recording import record
    from plait._result import load

__all__ = ["load", "pause", "record", "resume"]
__version__: str


def load_ipython_extension(shell: object) -> None:
    """`%load_ext plait` adds the `%%plait` magic."""
    from plait._magic import register

    register(shell)


def __getattr__(name: str) -> object:
    """Imports the rest lazily, so that a program that only uses `plait.nvtx` starts quickly."""
    if name == "__version__":
        from importlib.metadata import version

        return version("plait")
    if name == "record":
        from plait._recording import record

        return record
    if name == "load":
        from plait._result import load

        return load
    if name in ("cuda", "dask", "nvtx"):
        from importlib import import_module

        return import_module(f"plait.{name}")
    raise AttributeError(f"module 'plait' has no attribute {name!r}")
