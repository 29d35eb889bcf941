"""What the values of a counter, or the fields of a NumPy record, mean."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any

from plait.nvtx._lib.kinds import CounterInterpolation, CounterValueType, EntryKind, PayloadEntryType
from plait.nvtx._payloads import METADATA_KEY

HAS_MIN, HAS_MAX = 1 << 2, 1 << 3
LIMIT_TYPES = {"q": 1, "Q": 2, "d": 3}


def check_type(name: str, value: object, *types: type, optional: bool = True) -> None:
    if not (isinstance(value, types) or (optional and value is None)):
        wanted = " or ".join([kind.__name__ for kind in types] + ["None"] * optional)
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def as_bytes(text: str | bytes | None) -> bytes | None:
    return text.encode(errors="backslashreplace") if isinstance(text, str) else text


@dataclass(frozen=True)
class CounterSemantics:
    unit: str | bytes | None = None
    value_type: CounterValueType = CounterValueType.ABSOLUTE
    interpolation: CounterInterpolation = CounterInterpolation.POINT
    min: int | float | None = None
    max: int | float | None = None
    unit_scale_numerator: int = 1
    unit_scale_denominator: int = 1

    def __post_init__(self) -> None:
        check_type("unit", self.unit, str, bytes)
        check_type("value_type", self.value_type, CounterValueType, optional=False)
        check_type("interpolation", self.interpolation, CounterInterpolation, optional=False)
        for name in ("min", "max"):
            check_type(name, getattr(self, name), int, float)
        for name in ("unit_scale_numerator", "unit_scale_denominator"):
            check_type(name, getattr(self, name), int, optional=False)
            if not 0 < getattr(self, name) < 2**64:
                raise ValueError(f"{name} must be from 1 to 2**64 - 1")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is more than max")
        try:
            self.packed()
        except struct.error:
            raise ValueError("min and max must fit into 64 bits") from None
        # NVIDIA's nvtx.writer reads these two, in this form.
        object.__setattr__(self, "unit", as_bytes(self.unit))
        _, _, _, _, limit_type, _, _ = self.packed()
        object.__setattr__(self, "_limit_type", limit_type)

    def packed(self) -> tuple[Any, ...]:
        """As the C extension takes it: flags, unit, the two parts of the scale, limit type, min and max."""
        limits = [limit for limit in (self.min, self.max) if limit is not None]
        is_real = any(isinstance(limit, float) for limit in limits)
        code = "d" if is_real else "q" if any(limit < 0 for limit in limits) else "Q"
        flags = (
            self.value_type.value
            | self.interpolation.value
            | HAS_MIN * (self.min is not None)
            | HAS_MAX * (self.max is not None)
        )
        bits = struct.unpack("2Q", struct.pack(2 * code, self.min or 0, self.max or 0))
        scale = self.unit_scale_numerator, self.unit_scale_denominator
        return flags, as_bytes(self.unit), *scale, LIMIT_TYPES[code] if limits else 0, *bits


@dataclass(frozen=True)
class FieldNotes:
    counter_semantics: CounterSemantics | None
    entry_kind: EntryKind | None
    entry_type: PayloadEntryType | None


def numpy_dtype(
    *args: Any,
    counter_semantics: CounterSemantics | None = None,
    entry_kind: EntryKind | None = None,
    entry_type: PayloadEntryType | None = None,
    **kwargs: Any,
) -> Any:
    """A numpy.dtype that also tells the tool what its values are."""
    import numpy

    check_type("counter_semantics", counter_semantics, CounterSemantics)
    check_type("entry_kind", entry_kind, EntryKind)
    check_type("entry_type", entry_type, PayloadEntryType)
    dtype = numpy.dtype(*args, **kwargs)
    if entry_kind not in (None, EntryKind.MESSAGE) and dtype.name not in ("int64", "uint64"):
        raise TypeError(f"entry_kind {entry_kind} needs a 64-bit integer, not {dtype}")
    storage = "uint32" if entry_type in (PayloadEntryType.CATEGORY, PayloadEntryType.COLOR_ARGB) else "uint64"
    if entry_type and dtype != storage:
        raise TypeError(f"entry_type {entry_type} needs {storage}, not {dtype}")
    if not (counter_semantics or entry_kind or entry_type):
        return dtype
    return numpy.dtype(dtype, metadata={METADATA_KEY: FieldNotes(counter_semantics, entry_kind, entry_type)})
