"""A process cannot tell that plait has attached. `make test-attach` does the same hundreds of times."""

import pytest
from support.attaching import BYSTANDERS, attach_again_and_again, in_both_ways


@in_both_ways
@pytest.mark.parametrize("mode", BYSTANDERS)
def test_results_are_unchanged_and_nothing_is_left_stopped(build, mode, way):
    samples = attach_again_and_again(build.program("bystander.c"), mode, way, 8)

    assert samples > 0 or mode == "read"
