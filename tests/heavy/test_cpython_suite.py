"""`make test-cpython`: CPython's own tests of threads, signals and processes, with and without plait."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest


def outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {
        case.get("name"): sorted({part.tag for part in case} - {"system-out", "system-err"}) for case in cases
    }


MODULES = "threading signal subprocess os concurrent_futures socket queue asyncio multiprocessing_fork"
# These fail or hang without plait on kernels that lack UDP-Lite, and in virtual machines.
LEFT_OUT = ["--ignore=*UDPLITE*", "--ignore=*VSOCK*"]
# The short form has only classes whose results do not depend on how busy the machine is.
SHORT_FORM = {
    "test_threading": ["ThreadTests", "ExceptHookTests", "InterruptMainTests", "AtexitTests"],
    "test_signal": ["PosixTests", "WakeupFDTests", "PendingSignalsTests", "RaiseSignalTest"],
    "test_subprocess": ["POSIXProcessTestCase"],
    "test_os": ["ExecTests", "SpawnTests", "ForkTests", "FDInheritanceTests", "EnvironTests"],
}


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("module", [f"test_{name}" for name in MODULES.split()])
@pytest.mark.parametrize("analyses", ["hotspots,threading", "all"])
def test_results_are_the_same_under_plait(record, module, analyses, tmp_path, pytestconfig):
    choice = LEFT_OUT
    if pytestconfig.getoption("--short"):
        if module not in SHORT_FORM:
            pytest.skip("is not in the short form")
        choice = [f"--match={name}" for name in SHORT_FORM[module]]

    def command(report):
        return [sys.executable, "-m", "test", module, *choice, "--junit-xml", tmp_path / report]

    plain = subprocess.run(command("plain.xml"), capture_output=True, stdin=subprocess.DEVNULL)
    result = record(command("recorded.xml"), options=["-a", analyses], status=None, stdin=subprocess.DEVNULL)
    expected = outcomes("plain.xml")
    print(f"\n{module}: {len(expected)} tests, {result.totals['processes']} processes")

    assert len(expected) > 20
    assert outcomes("recorded.xml") == expected
    assert result.done.returncode == plain.returncode
