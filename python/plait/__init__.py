"""plait, a profiler for Python programs with native code. See `plait --help`."""

from plait._annotate import pause, resume

__all__ = ["pause", "resume"]
__version__: str


def __getattr__(name: str) -> object:
    """Programs import this package to mark ranges, and must not wait for what they do not use."""
    if name == "__version__":
        from importlib.metadata import version

        return version("plait")
    if name in ("cuda", "nvtx"):
        from importlib import import_module

        return import_module(f"plait.{name}")
    raise AttributeError(f"module 'plait' has no attribute {name!r}")
