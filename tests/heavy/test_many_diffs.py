"""`make test-diff`: how often noise fails the gate, and how often a regression passes it."""

import json

import pytest
from support.plait import plait

PROGRAM = """
    import sys, work
    def parse(): work.spin(0.3 / steps)
    def solve(): work.spin(0.5 / steps * float(sys.argv[2]))
    def write(): work.spin(0.2 / steps)
    steps = int(sys.argv[1])
    for _ in range(steps): parse(), solve(), write()
"""


@pytest.mark.parametrize("steps", ["1", "100"])
def test_twenty_diffs(record, steps):
    def compare(base, new):
        return json.loads(plait("diff", base, new, "--fail-above=5%", "--format=json", status=None).stdout)

    runs = [record(PROGRAM, steps, "1").path for _ in range(21)]
    same = [compare(*pair) for pair in zip(runs, runs[1:])]
    slower = [compare(base, record(PROGRAM, steps, "1.4").path) for base in runs[:20]]
    noisy = sum(any(row["significant"] for row in report["rows"]) for report in same)
    failed, caught = (sum(report["totals"]["failed"] for report in reports) for reports in (same, slower))
    named = sum(
        report["rows"][0]["function"] == "solve" and report["rows"][0]["significant"] for report in slower
    )
    print(f"\nOf 20: unchanged failed {failed}, showed a change {noisy}; caught {caught}, named {named}")

    assert failed <= 1 and caught == named == 20
