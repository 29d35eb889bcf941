"""plait, a profiler for Python programs with native code. See `plait --help`."""

from importlib.metadata import version

__version__ = version("plait")
