"""The interpreter's own native code: where it stands among Python frames, and whose time it is."""

from support import interpreters
from support.plait import names

EVAL = "_PyEval_EvalFrameDefault"


def test_what_is_inlined_into_the_eval_loop_runs_under_the_python_frames(record):
    source = """
        def add_up():
            total = 0
            for i in range(8_000_000):
                total += i * i
        add_up()
    """
    result = record(source, python=interpreters.find("3.12"))

    def leaves(*options):
        paths = [names(frames) for frames in result.stacks("function=add_up", frames="all", options=options)]
        assert all(path[path.index("<module>") - 1].startswith(EVAL) for path in paths)
        assert all(path[path.index("<module>") + 1] == "add_up" for path in paths)
        return {name for path in paths for name in path[path.index("add_up") + 1 :]}

    assert leaves() > leaves("--no-inline")


def test_all_frames_have_gc_right_under_the_collector(record):
    source = """
        import gc
        heap = [[] for _ in range(300000)]
        def collects():
            for _ in range(20):
                gc.collect()
        collects()
    """
    result = record(source, python=interpreters.find("3.12"))

    for frames in result.stacks("function=collects", "function=[gc]", frames="all", options=["--no-inline"]):
        path = names(frames)
        assert path[path.index("[gc]") - 1].startswith("gc_collect_main")
