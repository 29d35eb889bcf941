"""Print src/common/cpython/opcodes.inc, from what the `dis` modules of the given interpreters say.

The row of a version that is not given stays as it is. A free-threaded build has the opcodes of its version.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

TABLE = Path(__file__).parents[1] / "src/common/cpython/opcodes.inc"
ROW = re.compile(r"^\{\n +\.minor = (\d+),.*?^\},", re.M | re.S)
OLDEST = (3, 6)  # from here on each instruction has two bytes
DESCRIBE = """
import dis, json, opcode, sys
caches = getattr(opcode, "_inline_cache_entries", [])
caches = dict(zip(opcode.opname, caches) if isinstance(caches, list) else caches)
numbers = getattr(dis, "_all_opmap", dis.opmap)
print(json.dumps([sys.version_info[:2], numbers, getattr(dis, "deoptmap", {}), caches]))
"""

ARITHMETIC = {
    "ADD": "+", "SUBTRACT": "-", "MULTIPLY": "*", "TRUE_DIVIDE": "/", "FLOOR_DIVIDE": "//", "MODULO": "%",
    "POWER": "**", "MATRIX_MULTIPLY": "@", "LSHIFT": "<<", "RSHIFT": ">>", "AND": "&", "OR": "|", "XOR": "^",
}  # fmt: skip
SYMBOLS = {
    **{f"BINARY_{name}": symbol for name, symbol in ARITHMETIC.items()},
    **{f"INPLACE_{name}": f"{symbol}=" for name, symbol in ARITHMETIC.items()},
    "UNARY_NEGATIVE": "-",
    "UNARY_INVERT": "~",
}
KINDS = {
    **{name: "UNARY" if name.startswith("UNARY") else "BINARY" for name in SYMBOLS},
    "BINARY_OP": "BINARY_BY_ARGUMENT",
    "COMPARE_OP": "COMPARISON",
    "WITH_EXCEPT_START": "CALLING_EXIT",
    **dict.fromkeys(["IS_OP", "CONTAINS_OP"], "INVERTED_BY_ARGUMENT"),
    **dict.fromkeys(["UNARY_NOT", "POP_JUMP_IF_TRUE", "JUMP_IF_TRUE_OR_POP"], "INVERTING"),
    **dict.fromkeys(
        ["INSTRUMENTED_LINE", "INSTRUMENTED_INSTRUCTION", "ENTER_EXECUTOR", "TRACE_RECORD"], "HIDING"
    ),
}


def initializer(name: str, values: dict[int, str]) -> str:
    items = " ".join(f"[{number}]={value}," for number, value in sorted(values.items()))
    body = textwrap.fill(items, 110, initial_indent=" " * 8, subsequent_indent=" " * 8)
    return f"    .{name} = {{\n{body}\n    }},\n" if items else ""


def row(minor: int, numbers: dict[str, int], generic: dict[str, str], caches: dict[str, int]) -> str:
    real = {name: number for name, number in numbers.items() if number < 256}
    for name in real.keys() - KINDS.keys():
        if name.startswith("INSTRUMENTED_"):
            generic[name] = name.removeprefix("INSTRUMENTED_")
    columns = {
        "generic": {name: str(real[base]) for name, base in generic.items()},
        "cache_units": {name: str(count) for name, count in caches.items() if count},
        "kinds": {name: f"OPCODE_{kind}" for name, kind in KINDS.items()},
        "symbols": {name: f'"{symbol}"' for name, symbol in SYMBOLS.items()},
    }
    body = "".join(
        initializer(column, {real[name]: value for name, value in values.items() if name in real})
        for column, values in columns.items()
    )
    return f"{{\n    .minor = {minor},\n{body}}},"


def main(pythons: list[str]) -> None:
    print("// Made by `make layouts`. Do not edit.")
    rows = {int(match[1]): match[0] for match in ROW.finditer(TABLE.read_text())}
    for python in pythons:
        version, *tables = json.loads(subprocess.check_output([python, "-c", DESCRIBE]))
        if tuple(version) >= OLDEST:
            rows[version[1]] = row(version[1], *tables)
    for _, text in sorted(rows.items()):
        print(text)


if __name__ == "__main__":
    main(sys.argv[1:])
