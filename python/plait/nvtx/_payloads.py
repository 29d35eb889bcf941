"""Lays out sequences and arrays as NVTX payloads, with the schemas that NVIDIA's package gives them."""

from __future__ import annotations

import functools
import reprlib
import struct
import sys
from typing import Any, NamedTuple

from plait._annotate import Domain, register_schema

# From nvToolsExtPayload.h.
NUMBER_TYPES = {
    "int8": 11,
    "uint8": 12,
    "int16": 13,
    "uint16": 14,
    "int32": 15,
    "uint32": 16,
    "int64": 17,
    "uint64": 18,
    "float16": 42,
    "float32": 43,
    "float64": 44,
    "bool": 12,
}
BYTE, UTF32 = 32, 78
FIXED_ARRAY, COUNTED_ARRAY, TIMESTAMP, COUNTER = 1 << 4, 3 << 4, 2 << 10, 4 << 12
COUNTER_GROUP = 1 << 3
LARGEST = 1 << 20  # bytes; above plait's own limit, so that plait still sees and counts the truncation
METADATA_KEY = "nvidia_nvtx_payload_metadata"


class Entry(NamedTuple):
    type: int
    name: str | None
    flags: int = 0
    length: int = 0
    offset: int = 0
    semantics: tuple[Any, ...] | None = None


@functools.lru_cache(maxsize=4096)
def schema(domain: Domain, size: int, *entries: Entry, flags: int = 0) -> int:
    """A size of 0 is one that varies."""
    return register_schema(domain, flags, size, entries)


def scalar_entry(dtype: Any, name: str) -> Entry:
    notes = (dtype.metadata or {}).get(METADATA_KEY)
    if dtype.kind == "U":
        entry = Entry(UTF32, name, length=dtype.itemsize // 4)
    elif dtype.kind == "S":
        entry = Entry(BYTE, name, FIXED_ARRAY, dtype.itemsize)
    else:
        entry = Entry(
            notes.entry_type.value if notes and notes.entry_type else NUMBER_TYPES[dtype.name], name
        )
    return entry._replace(
        flags=entry.flags | (notes.entry_kind.value if notes and notes.entry_kind else 0),
        semantics=notes.counter_semantics.packed() if notes and notes.counter_semantics else None,
    )


def schema_of(domain: Domain, dtype: Any) -> int:
    if dtype.subdtype:
        length = dtype.itemsize // dtype.base.itemsize
        return schema(domain, dtype.itemsize, Entry(schema_of(domain, dtype.base), None, FIXED_ARRAY, length))
    if dtype.names is None:
        return schema(domain, dtype.itemsize, scalar_entry(dtype, dtype.name))
    fields = ((name, *dtype.fields[name][:2]) for name in dtype.names)
    return schema(
        domain, dtype.itemsize, *(Entry(schema_of(domain, its), name, offset=at) for name, its, at in fields)
    )


def schema_of_counters(domain: Domain, dtype: Any) -> int:
    entries = []
    for name in dtype.names:
        entry = scalar_entry(dtype.fields[name][0], name)
        entries.append(
            entry._replace(
                flags=entry.flags | (0 if entry.flags & TIMESTAMP else COUNTER), offset=dtype.fields[name][1]
            )
        )
    return schema(domain, dtype.itemsize, *entries, flags=COUNTER_GROUP)


def counted(domain: Domain, element: int, count: int, data: bytes) -> tuple[int, bytes]:
    entries = Entry(NUMBER_TYPES["uint64"], "size"), Entry(element, "data", COUNTED_ARRAY)
    return schema(domain, 0, *entries), struct.pack("Q", count) + data


def encode_text(domain: Domain, text: str) -> tuple[int, bytes]:
    size = 4 * len(text)
    return schema(domain, size, Entry(UTF32, f"str{8 * size}", length=len(text))), text.encode(
        "utf-32-le", "replace"
    )


def encode_array(domain: Domain, array: Any) -> tuple[int, bytes] | None:
    if not array.nbytes:
        return None
    array = array.flat[: LARGEST // array.itemsize or 1] if array.ndim and array.nbytes > LARGEST else array
    array = array.astype(array.dtype.newbyteorder("="), copy=False) if not array.dtype.isnative else array
    element = schema_of(domain, array.dtype)
    return counted(domain, element, array.size, array.tobytes()) if array.ndim else (element, array.tobytes())


def encode_sequence(domain: Domain, values: Any) -> tuple[int, bytes] | None:
    """Flat lists of numbers need no NumPy, and anything else does not import it."""
    kinds = set(map(type, values))
    if not kinds:
        return None
    if kinds <= {int, bool, float}:
        name, code = ("float64", "d") if float in kinds else ("int64", "q")
        element = schema(domain, 8, Entry(NUMBER_TYPES[name], name))
        return counted(domain, element, len(values), struct.pack(f"{len(values)}{code}", *values))
    return encode_array(domain, sys.modules["numpy"].array(values))


def encode(domain: Domain, payload: Any) -> tuple[int, bytes] | int | float | None:
    """Gives a schema and its bytes, a number, or nothing. What has no layout goes as its repr."""
    numpy = sys.modules.get("numpy")
    try:
        if isinstance(payload, (bytes, bytearray)):
            payload = payload[:LARGEST]
            size = len(payload)
            return (
                (schema(domain, size, Entry(BYTE, f"bytes{8 * size}", FIXED_ARRAY, size)), bytes(payload))
                if size
                else None
            )
        if numpy and isinstance(payload, numpy.generic) and payload.dtype.kind in "biuf":
            return float(payload) if payload.dtype.kind == "f" else int(payload)
        if numpy and isinstance(payload, (numpy.ndarray, numpy.generic)):
            return encode_array(domain, numpy.asarray(payload))
        if isinstance(payload, (list, tuple, range)):
            return encode_sequence(domain, payload[: LARGEST // 8])
        return encode_sequence(domain, memoryview(payload)[: LARGEST // 8].tolist())
    except (KeyError, TypeError, ValueError, struct.error):
        return encode_text(domain, reprlib.repr(payload))
