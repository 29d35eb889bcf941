"""What the tests of the memory analysis share."""

import pytest

MIB = 1 << 20
SAMPLED = ["-a", "memory"]
EXACT = [*SAMPLED, "--memory-interval", "exact"]
in_both_modes = pytest.mark.parametrize("mode", [EXACT, SAMPLED], ids=["exact", "sampled"])


def sums_by_function(result, *options):
    return {row["function"]: row for row in result.rows("memory", *options)}


def has_about(sums, name, expected):
    """Within 1%, or within five standard errors where the report states three."""
    allowed = max(0.01 * expected, 5 / 3 * sums[f"{name}_error_bytes"])
    return abs(sums[f"{name}_bytes"] - expected) <= allowed
