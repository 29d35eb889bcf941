"""`make test-cpython`: CPython's own tests of threads, signals and processes, with and without plait."""

import subprocess
from xml.etree import ElementTree

import pytest
from support import interpreters


def outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {
        case.get("name"): sorted({part.tag for part in case} - {"system-out", "system-err"}) for case in cases
    }


MODULES = "threading signal subprocess os concurrent_futures socket queue asyncio multiprocessing_fork"
# These fail or hang without plait on kernels that lack UDP-Lite, and in virtual machines.
LEFT_OUT = ["--ignore=*UDPLITE*", "--ignore=*VSOCK*"]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("module", [f"test_{name}" for name in MODULES.split()])
@pytest.mark.parametrize("analyses", ["hotspots,threading", "all"])
def test_results_are_the_same_under_plait(record, module, analyses, tmp_path):
    def command(report):
        return [
            interpreters.find("system"),
            "-m",
            "test",
            module,
            *LEFT_OUT,
            "--junit-xml",
            tmp_path / report,
        ]

    plain = subprocess.run(command("plain.xml"), capture_output=True, stdin=subprocess.DEVNULL)
    result = record(command("recorded.xml"), options=["-a", analyses], status=None, stdin=subprocess.DEVNULL)
    expected = outcomes("plain.xml")
    print(f"\n{module}: {len(expected)} tests, {result.totals['processes']} processes")

    assert len(expected) > 20
    assert outcomes("recorded.xml") == expected
    assert result.done.returncode == plain.returncode
