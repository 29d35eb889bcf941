"""Answers that rest on wall time stay right when the program gets only a part of a CPU."""

import os
import sys
from contextlib import ExitStack

from support.attaching import started


def test_outliers_blames_more_work_though_most_of_its_time_is_in_the_queue(record, script, package):
    source = """
        import work
        from plait import nvtx
        def save_checkpoint(): work.spin(0.2)
        for step in range(40):
            with nvtx.annotate("step"):
                work.spin(0.003)
                if step == 20: save_checkpoint()
    """
    on_one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with ExitStack() as rivals:
        for _ in range(6):
            rivals.enter_context(started([*on_one_cpu, "sh", "-c", "while :; do :; done"]))
        result = record([*on_one_cpu, sys.executable, script(source)])

    assert result.rows("outliers", "--range=step")[0]["function"] == "save_checkpoint"
