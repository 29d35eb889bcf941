"""The API of NVIDIA's nvtx package: `from plait import nvtx` replaces `import nvtx`."""

from plait._annotate import (
    Domain,
    DummyDomain,
    EventAttributes,
    Profile,
    RegisteredString,
    annotate,
    enabled,
    end_range,
    get_domain,
    mark,
    pop_range,
    push_range,
    start_range,
)
from plait._annotate import read_switch as _read_switch

TYPE_CHECKING = False  # typing takes longer to import than all of this
if TYPE_CHECKING:
    from plait.nvtx._lib.counters import Counter, ExtCounter, Float64Counter, Int64Counter
    from plait.nvtx._lib.kinds import (
        BatchOrdering,
        CounterInterpolation,
        CounterNoValueReason,
        CounterValueType,
        EntryKind,
        EventKind,
        PayloadEntryType,
        PredefinedScope,
        TimestampType,
    )
    from plait.nvtx._lib.semantics import CounterSemantics, numpy_dtype

__all__ = [
    "BatchOrdering",
    "Counter",
    "CounterInterpolation",
    "CounterNoValueReason",
    "CounterSemantics",
    "CounterValueType",
    "Domain",
    "DummyDomain",
    "EntryKind",
    "EventAttributes",
    "EventKind",
    "ExtCounter",
    "Float64Counter",
    "Int64Counter",
    "PayloadEntryType",
    "PredefinedScope",
    "Profile",
    "RegisteredString",
    "TimestampType",
    "annotate",
    "enabled",
    "end_range",
    "get_domain",
    "install",
    "mark",
    "numpy_dtype",
    "pop_range",
    "push_range",
    "start_range",
]

_read_switch()  # reads the environment variable NVTX_DISABLE


def install() -> None:
    """Makes `import nvtx`, torch.cuda.nvtx and tensorplay.cuda.nvtx use plait's, now and later."""
    from plait.nvtx._install import replace_others

    replace_others()


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        import sys
        from importlib import import_module

        if name in ("_lib", "colors"):
            return import_module(f"plait.nvtx.{name}")
        if name in __all__:
            return getattr(import_module("plait.nvtx._lib"), name)
        if sys.modules.get("nvtx") is sys.modules[__name__] and not name.startswith("__"):
            # After install(), `from nvtx import writer` looks for NVIDIA's module here.
            from plait.nvtx._nvidia import find_spec

            if f"nvtx.{name}" in sys.modules or find_spec(f"nvtx.{name}"):
                return import_module(f"nvtx.{name}")
        raise AttributeError(f"module 'plait.nvtx' has no attribute {name!r}")
