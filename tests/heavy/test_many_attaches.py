import pytest
from support.attaching import BYSTANDERS, attach_again_and_again, in_both_ways


@in_both_ways
@pytest.mark.parametrize("mode", BYSTANDERS)
def test_two_hundred_attaches(build, mode, way):
    samples = attach_again_and_again(build.program("bystander.c"), mode, way, 200)

    assert samples > 0 or mode == "read"
