"""Loads the modules of NVIDIA's package that plait has no counterpart of, such as nvtx.writer."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# NVIDIA's compiled modules call each other's C functions, which plait's modules of the same names lack.
COMPILED_PACKAGE = "nvtx._lib"

# NVIDIA's modules, by the names that plait's have taken from them.
displaced: dict[str, ModuleType] = {}


def is_compiled(name: str) -> bool:
    return name == COMPILED_PACKAGE or name.startswith(f"{COMPILED_PACKAGE}.")


def find_spec(name: str) -> ModuleSpec | None:
    """Searches as if plait had replaced nothing."""
    parent_name, _, _ = name.rpartition(".")
    if not parent_name:
        return PathFinder.find_spec(name)
    parent = find_spec(parent_name)
    folders = parent.submodule_search_locations if parent else None
    return PathFinder.find_spec(name, folders) if folders else None


@contextmanager
def compiled_modules_in_place() -> Iterator[None]:
    """Puts NVIDIA's compiled modules back into sys.modules for the length of the block.

    `nvtx` itself stays plait's, so that a module loaded meanwhile uses the same enum classes as the program.
    """
    top = sys.modules["nvtx"]
    plaits = {
        name: module
        for name, module in list(sys.modules.items())
        if is_compiled(name) and module.__name__.startswith("plait.")
    }
    for name in plaits:
        del sys.modules[name]
    sys.modules.update({name: displaced[name] for name in plaits if name in displaced})
    try:
        yield
    finally:
        displaced.update({name: sys.modules[name] for name in plaits if name in sys.modules})
        sys.modules.update(plaits)
        if plaits:
            vars(top)["_lib"] = plaits[COMPILED_PACKAGE]


class CompiledLoader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        with compiled_modules_in_place():
            self.loader.exec_module(module)


def find_submodule(name: str) -> ModuleSpec | None:
    spec = find_spec(name)
    if spec and spec.loader and is_compiled(name):
        loader: Any = CompiledLoader(spec.loader)
        spec.loader = loader
    return spec
