"""Check that each folder under src/ includes only the folders that it may. Prints each include that does not.

Usage: check_includes.py [SOURCE_FOLDER]
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each of these may include those before it. docs/architecture.md has the map.
LAYERS = ["common", "store", "native", "record", "analysis", "output", "web", "cli"]
MAY_INCLUDE = {layer: LAYERS[: place + 1] for place, layer in enumerate(LAYERS)}
# This runs inside the profiled program, so it shares only common/ with the rest.
MAY_INCLUDE["target"] = ["common", "target"]

INCLUDE = re.compile(r'\s*#\s*include\s+"([^"]+)"')


def find_faults(source: Path) -> Iterator[str]:
    for path in sorted(path for path in source.rglob("*") if path.is_file()):
        folder = path.relative_to(source).parts[0]
        if folder not in MAY_INCLUDE:
            yield f"{path}: {folder} is not one of the layers"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            include = INCLUDE.match(line)
            parts = Path(include[1]).parts if include else ()
            if parts and (parts[0] not in MAY_INCLUDE[folder] or ".." in parts):
                yield f"{path}:{number}: {folder}/ may not include {'/'.join(parts)}"


if __name__ == "__main__":
    faults = list(find_faults(Path(sys.argv[1] if len(sys.argv) > 1 else "src")))
    sys.exit("\n".join(faults) or None)
