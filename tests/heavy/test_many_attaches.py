"""`make test-attach`: hundreds of attaches to programs that would notice any harm."""

import pytest
from support.attaching import BYSTANDERS, attach_again_and_again, in_both_ways


@in_both_ways
@pytest.mark.parametrize("mode", BYSTANDERS)
def test_many_attaches_do_no_harm(build, mode, way, pytestconfig):
    times = 24 if pytestconfig.getoption("--short") else 200
    samples = attach_again_and_again(build.program("bystander.c"), mode, way, times)

    assert samples > 0 or mode == "read"
