"""NVTX counters: values over time, such as a loss or the length of a queue.

A value that does not fit its counter is reported to the profiler (NVTX's "tool") as unavailable. It does not
raise, since a program must not fail only when it is profiled.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Iterable
from typing import Any

from plait import _annotate
from plait.nvtx import _payloads
from plait.nvtx._lib.kinds import CounterInterpolation, CounterNoValueReason, CounterValueType, TimestampType
from plait.nvtx._lib.semantics import CounterSemantics, as_bytes, check_type

__all__ = [
    "Counter",
    "CounterInterpolation",
    "CounterNoValueReason",
    "CounterSemantics",
    "CounterValueType",
    "DummyCounter",
    "ExtCounter",
    "Float64Counter",
    "Int64Counter",
    "dummy_counter",
]

MISFITS = (TypeError, ValueError, OverflowError, RuntimeError, struct.error)


def check_value(value: object) -> None:
    if value is None or isinstance(value, (str, dict)):
        raise TypeError(f"value must be a number or a record, not {type(value).__name__}")


def paired(values: Iterable[Any], timestamps: Iterable[int]) -> tuple[list[Any], list[int]]:
    both = list(values), list(timestamps)
    if len(both[0]) != len(both[1]):
        raise ValueError("values and timestamps must have the same length")
    return both


class DummyCounter:
    """Stands for a counter that no tool records. It only checks its arguments."""

    name = dtype = description = scope = semantics = time_domain = None
    domain = _annotate.dummy_domain

    def sample(self, value: Any) -> None:
        check_value(value)

    def sample_no_value(self, reason: CounterNoValueReason) -> None:
        check_type("reason", reason, CounterNoValueReason, optional=False)

    def batch_submit(self, values: Iterable[Any], timestamps: Iterable[int]) -> None:
        paired(values, timestamps)


dummy_counter = DummyCounter()


class Counter:
    """Domain.get_counter makes one."""

    def __init__(
        self,
        domain: _annotate.Domain,
        schema: int,
        name: str,
        dtype: Any,
        description: str | None,
        scope: str | None,
        semantics: CounterSemantics | None,
        time_domain: int,
    ) -> None:
        self.domain, self.name, self.dtype, self.description = domain, name, dtype, description
        self.scope, self.semantics, self.time_domain = scope, semantics, time_domain
        self._id = _annotate.register_counter(
            domain,
            schema,
            as_bytes(name),
            as_bytes(description),
            scope_id(domain, scope) if scope else 0,
            time_domain,
            semantics.packed() if semantics else None,
        )

    def _one(self, value: Any) -> int | float | bytes:
        data = self._many([value])
        if len(data) != self.dtype.itemsize:
            raise ValueError("not one value")
        return data

    def _many(self, values: list[Any]) -> bytes:
        import numpy

        return numpy.array(values, self.dtype).tobytes()

    def sample(self, value: Any) -> None:
        """The counter has this value now."""
        check_value(value)
        try:
            _annotate.sample(self.domain, self._id, self._one(value))
        except MISFITS:
            self.sample_no_value(CounterNoValueReason.UNAVAILABLE)

    def sample_no_value(self, reason: CounterNoValueReason) -> None:
        check_type("reason", reason, CounterNoValueReason, optional=False)
        _annotate.sample_no_value(self.domain, self._id, reason.value)

    def batch_submit(self, values: Iterable[Any], timestamps: Iterable[int]) -> None:
        """Earlier values, with their times from Domain.get_timestamp or the counter's time_domain."""
        values, timestamps = paired(values, timestamps)
        try:
            times = struct.pack(f"{len(timestamps)}q", *map(int, timestamps))
            _annotate.submit_batch(self.domain, self._id, self._many(values), times)
        except MISFITS:
            self.sample_no_value(CounterNoValueReason.UNAVAILABLE)

    def __reduce__(self) -> tuple[Any, ...]:
        options = {
            "description": self.description,
            "scope": self.scope,
            "semantics": self.semantics,
            "time_domain": TimestampType(self.time_domain),
        }
        return call_get_counter, (self.domain, (self.name, self.dtype), options)


class Int64Counter(Counter):
    def _one(self, value: Any) -> int:
        return int(value)

    def _many(self, values: list[Any]) -> bytes:
        return struct.pack(f"{len(values)}q", *map(int, values))


class Float64Counter(Counter):
    def _one(self, value: Any) -> float:
        return float(value)

    def _many(self, values: list[Any]) -> bytes:
        return struct.pack(f"{len(values)}d", *map(float, values))


class ExtCounter(Counter):
    """Of any other NumPy number, or a group of counters in a flat record."""


scope_id = functools.cache(lambda domain, path: _annotate.register_scope(domain, as_bytes(path)))
counters: dict[tuple[Any, ...], Counter] = {}


def normalized(dtype: Any) -> Any:
    if dtype is int or dtype is float:
        return dtype
    import numpy

    try:
        dtype = numpy.dtype(dtype)
    except TypeError:
        raise TypeError(f"dtype must be int, float or a NumPy dtype, not {dtype!r}") from None
    fields = [field[0] for field in dtype.fields.values()] if dtype.names else [dtype.base]
    if any(field.name not in _payloads.NUMBER_TYPES for field in fields):
        raise TypeError(f"dtype must be a number or a flat record of numbers, not {dtype}")
    return int if dtype == "int64" else float if dtype == "float64" else dtype


def get_counter(
    domain: _annotate.Domain | _annotate.DummyDomain,
    name: str,
    dtype: Any,
    *,
    description: str | None = None,
    scope: str | None = None,
    semantics: CounterSemantics | None = None,
    time_domain: TimestampType | None = None,
) -> Counter | DummyCounter:
    check_type("name", name, str, bytes, optional=False)
    check_type("description", description, str, bytes)
    check_type("scope", scope, str, bytes)
    check_type("semantics", semantics, CounterSemantics)
    check_type("time_domain", time_domain, TimestampType)
    dtype = normalized(dtype)
    if not isinstance(domain, _annotate.Domain):
        return dummy_counter
    kind: type[Counter] = Int64Counter if dtype is int else Float64Counter if dtype is float else ExtCounter
    if kind is ExtCounter:
        schema = (_payloads.schema_of_counters if dtype.names else _payloads.schema_of)(domain, dtype)
    else:
        schema = _payloads.NUMBER_TYPES["int64" if dtype is int else "float64"]
    key = (
        domain,
        schema,
        name,
        dtype,
        description,
        scope,
        semantics,
        (time_domain or TimestampType.TOOL_PROVIDED).value,
    )
    return counters.get(key) or counters.setdefault(key, kind(*key))


def call_get_counter(
    domain: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None
) -> Counter | DummyCounter:
    return get_counter(domain, *args, **kwargs or {})
