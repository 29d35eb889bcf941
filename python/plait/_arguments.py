"""Turns keywords into options of the plait command."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping


def as_arguments(options: Mapping[str, object]) -> Iterator[str]:
    """A list gives the option once for each item. A final underscore is dropped, as in `from_`."""
    for name, value in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        for one in value if isinstance(value, (list, tuple)) else [value]:
            if one is True:
                yield flag
            elif one is not None and one is not False:
                yield f"{flag}={os.fsdecode(one) if isinstance(one, (bytes, os.PathLike)) else one}"
