"""`make test-stress`: a million samples of tiny calls, and floods of new code objects."""

import pytest
from support import interpreters
from support.call_graph import TINY_CALLS, impossible_stacks
from support.plait import has_perf_events


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_a_million_samples_give_no_crash_and_no_impossible_stack(record, version):
    if not has_perf_events():
        pytest.skip("this kernel does not permit perf events, so a million samples would take over an hour")
    result = record([interpreters.find(version), TINY_CALLS, "140"], options=["--interval", "100us"])
    totals = result.totals
    print(f"\n{version}: {totals['samples']} samples, {result.path.stat().st_size} bytes")

    assert totals["samples"] >= 1_000_000
    assert impossible_stacks(result) == []


@pytest.mark.parametrize("width", [10, 300], ids=["long", "too large"])
def test_a_long_text_is_not_read_again_for_each_new_code_object(record, width):
    result = record(
        """
        import linecache, sys, time, work
        linecache.cache["<known>"] = (0, None, ["#" * int(sys.argv[1]) + "\\n"] * 9999, "")
        seconds, names = {"known": 0, "unknown": 0}, []
        for _ in range(100):
            for kind in seconds:
                names.append(f"<{kind}>")  # a new string each time
                start = time.thread_time()
                exec(compile("for _ in range(100000): pass", names[-1], "exec"))
                seconds[kind] += time.thread_time() - start
        work.answer(seconds)
        """,
        str(width),
        python=interpreters.find("3.12"),
    )

    # To read it each time takes over ten times as long as the loop.
    assert result.answer["known"] < 3 * result.answer["unknown"]
