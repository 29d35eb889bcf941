"""Puts plait's modules in the place of other packages' NVTX bindings."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

from plait.cuda import nvtx as cuda_nvtx
from plait.nvtx import _nvidia

# Maps each module's name after `nvtx` in NVIDIA's package to its replacement's name after `plait.nvtx`.
ALIASES = {
    "": "",
    ".colors": ".colors",
    ".nvtx": "",
    "._lib": "._lib",
    "._lib.lib": "._lib.lib",
    "._lib.counters": "._lib.counters",
    "._lib.profiler": "._lib",
    "._lib.time": "._lib.kinds",
}
CUDA_MODULES = ("torch.cuda.nvtx", "tensorplay.cuda.nvtx")


def patch(module: ModuleType) -> None:
    """Redirects a module such as torch.cuda.nvtx to plait.

    Its C binding `_nvtx` is replaced too, since the program may already hold the original functions, which
    call that.
    """
    names = vars(module)
    binding = names.get("_nvtx")
    calls = {name: getattr(binding, name) for name in dir(binding) if not name.startswith("_")}
    calls.update(
        rangePushA=cuda_nvtx.range_push,
        rangePop=cuda_nvtx.range_pop,
        rangeStartA=cuda_nvtx.range_start,
        rangeEnd=cuda_nvtx.range_end,
        markA=cuda_nvtx.mark,
    )
    names.update(
        {name: getattr(cuda_nvtx, name) for name in cuda_nvtx.__all__}, _nvtx=SimpleNamespace(**calls)
    )


class PatchingLoader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.loader.exec_module(module)
        patch(module)


class PatchingFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith("nvtx."):
            return _nvidia.find_submodule(name)
        if name not in CUDA_MODULES:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            loader: Any = PatchingLoader(spec.loader)
            spec.loader = loader
        return spec


FINDER = PatchingFinder()


def replace_others() -> None:
    for theirs, ours in ALIASES.items():
        module = importlib.import_module(f"plait.nvtx{ours}")
        if (replaced := sys.modules.get(f"nvtx{theirs}", module)) is not module:
            _nvidia.displaced[f"nvtx{theirs}"] = replaced
        sys.modules[f"nvtx{theirs}"] = module
        parent, _, name = f"nvtx{theirs}".rpartition(".")
        if parent:
            setattr(sys.modules[parent], name, module)
    for name in CUDA_MODULES:
        if name in sys.modules:
            patch(sys.modules[name])
    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)
