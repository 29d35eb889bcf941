"""The names that NVIDIA's package has under nvtx._lib, which programs and documentation refer to."""

from plait._annotate import Profile
from plait.nvtx._lib import lib
from plait.nvtx._lib.counters import Counter, DummyCounter, ExtCounter, Float64Counter, Int64Counter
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
from plait.nvtx._lib.lib import (
    Domain,
    DummyDomain,
    EventAttributes,
    NvtxWarning,
    RegisteredString,
    dummy_domain,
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
    "DummyCounter",
    "DummyDomain",
    "EntryKind",
    "EventAttributes",
    "EventKind",
    "ExtCounter",
    "Float64Counter",
    "Int64Counter",
    "NvtxWarning",
    "PayloadEntryType",
    "PredefinedScope",
    "Profile",
    "RegisteredString",
    "TimestampType",
    "dummy_domain",
    "lib",
    "numpy_dtype",
]
