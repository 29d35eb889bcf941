"""`make test-diff`: how often noise fails the gate, and how often a regression passes it."""

import json

import pytest
from support.plait import plait

PROGRAM = """
    import sys, work
    steps, step_s, factor = int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
    def parse(): work.spin(0.3 * step_s)
    def solve(): work.spin(0.5 * step_s * factor)
    def write(): work.spin(0.2 * step_s)
    for _ in range(steps): parse(), solve(), write()
"""


# In one second of 10 ms steps, the change in `solve` is about as large as its uncertainty.
@pytest.mark.parametrize(
    "steps, step_s, can_be_named", [("1", "1", True), ("300", "0.01", True), ("100", "0.01", False)]
)
def test_twenty_diffs(record, steps, step_s, can_be_named):
    def compare(base, new):
        return json.loads(plait("diff", base, new, "--fail-above=5%", "--format=json", status=None).stdout)

    runs = [record(PROGRAM, steps, step_s, "1").path for _ in range(21)]
    same = [compare(*pair) for pair in zip(runs, runs[1:])]
    slower = [compare(base, record(PROGRAM, steps, step_s, "1.4").path) for base in runs[:20]]
    noisy = sum(any(row["significant"] for row in report["rows"]) for report in same)
    failed, caught = (sum(report["totals"]["failed"] for report in reports) for reports in (same, slower))
    named = sum(
        report["rows"][0]["function"] == "solve" and report["rows"][0]["significant"] for report in slower
    )
    print(f"\nOf 20: unchanged failed {failed}, showed a change {noisy}; caught {caught}, named {named}")

    assert failed <= 1 and caught == 20 and (named == 20 or not can_be_named)
