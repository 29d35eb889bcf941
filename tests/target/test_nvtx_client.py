"""plait.nvtx and plait.cuda.nvtx as clients: against NVIDIA's package, and with no tool at all."""

import os
import subprocess
import sys
import textwrap

import pytest
from support.native import NVTX_HEADERS
from support.plait import PROGRAMS

pytestmark = pytest.mark.usefixtures("package")


@pytest.fixture
def logging_tool(build):
    return str(build.library("logging_tool.c", NVTX_HEADERS))


def run(*command, **environment):
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_tool_hears_the_same_as_from_nvidias_package(logging_tool):
    def log(package):
        lines = run(
            sys.executable, PROGRAMS / "whole_api.py", package, NVTX_INJECTION64_PATH=logging_tool
        ).splitlines()
        # NVIDIA's Profile registers a name anew for every call.
        return [line for line in lines if not line.startswith("register nvtx.py")]

    theirs = log("nvtx")
    assert len(theirs) > 500
    assert log("plait.nvtx") == theirs


def test_plait_records_the_same_from_either_package(record):
    fields = "domain", "name", "style", "category", "color", "payload", "depth"
    theirs, ours = (
        record([sys.executable, PROGRAMS / "whole_api.py", name]) for name in ("nvtx", "plait.nvtx")
    )

    assert ours.events(*fields) == theirs.events(*fields)
    assert ours.warnings == theirs.warnings == []
    assert ours.events("payload", options=["--filter=range=payload"]) == [
        7,
        -(2**63),
        0.25,
        [1, 2, 3],
        [0.5, 2.0],
        [0, 1, 2],
        [97, 98],
        None,
        [1, 2, 3, 4],
        [0, 1, 2],
        1.5,
        [{"id": 1, "position": [2.0, 3.0], "tag": "abc"}],
    ]
    for result in ours, theirs:
        last = {
            row["counter"]: (row["value"], row["unit"])
            for row in result.rows("timeline", "--metric=counter:*")
        }
        assert last == {
            "queue": (3, "items"),
            "loss": (0.5, ""),
            "board.power": (80.5, "W"),
            "board.fan": (1200, ""),
        }


def test_another_tool_is_left_in_place(record, logging_tool):
    result = record(
        "from plait import nvtx; nvtx.mark('theirs')",
        env={**os.environ, "NVTX_INJECTION64_PATH": logging_tool},
    )

    assert "mark (default) message=3:theirs" in result.done.stdout
    assert [code for code, _ in result.warnings] == ["other_nvtx_tool"]
    assert result.rows("events") == []


def test_a_program_behaves_alike_with_and_without_a_tool(package_python, record):
    assert run(package_python, "-Werror", PROGRAMS / "odd_uses.py") == "DummyDomain\n"
    result = record([package_python, "-Werror", PROGRAMS / "odd_uses.py"])

    assert result.done.stdout == "Domain\n"
    counts = {name: row["count"] for name, row in result.ranges().items()}
    assert {
        "Model": 1,
        "static": 1,
        "make": 1,
        "double": 1,
        "cached": 1,
        "divmod": 1,
        "recurse": 381,
        "load": 1,
        "sub": 1,
    }.items() <= counts.items()
    # The program nests 350 generators. The other two warnings depend on when samples are taken.
    warnings = {code for code, _ in result.warnings} - {"stalled", "too_many_open_ranges"}
    assert warnings == {"payload_cut", "deep_annotation"}


def test_nvtx_disable_turns_the_functions_off(record):
    result = record(
        """
        from plait import nvtx
        def function(): pass
        assert not nvtx.enabled() and nvtx.annotate("a")(function) is function
        with nvtx.annotate("a") as entered, nvtx.Profile():
            assert entered is nvtx.start_range("b") is nvtx.mark("c") is None
        nvtx.get_domain("own").mark(message="still")
        """,
        env={**os.environ, "NVTX_DISABLE": "0"},
    )
    assert result.events("name") == ["still"]


def test_the_import_brings_in_nothing_else():
    program = "import sys; had = {*sys.modules}; import plait.nvtx, plait.cuda\n"
    program += "print(*sorted({*sys.modules} - had))"
    assert (
        run(sys.executable, "-c", program) == "plait plait._annotate plait.cuda plait.cuda.nvtx plait.nvtx\n"
    )


def test_distinct_messages_do_not_grow_the_program(record):
    result = record("""
        import sys
        from plait import nvtx
        own = nvtx.get_domain("own")
        def blocks_after(numbers):
            for number in numbers:
                nvtx.mark(f"request {number}")
                own.mark(own.get_event_attributes(f"attributes {number}", payload=number))
            return sys.getallocatedblocks()
        print(blocks_after(range(20480, 20480 * 6)) - blocks_after(range(20480)))
    """)
    assert abs(result.answer) < 1000
    assert result.events("name", options=["--filter=range=request 122879"]) == ["request 122879"]


@pytest.mark.parametrize("imported_first", [False, True])
def test_install_replaces_other_bindings(record, tmp_path, imported_first):
    """The stand-in has the form of PyTorch's module; `make test-torch` uses the real one."""
    for name in "torch", "tensorplay":
        (tmp_path / name / "cuda").mkdir(parents=True)
        (tmp_path / name / "cuda/nvtx.py").write_text(
            textwrap.dedent("""
            _nvtx = None
            def mark(msg): return _nvtx.markA(msg)
        """)
        )
    result = record(f"""
        import plait.nvtx
        if {imported_first}:
            from torch.cuda.nvtx import mark
        plait.nvtx.install()
        plait.nvtx.install()
        if not {imported_first}:
            from torch.cuda.nvtx import mark
        import nvtx, nvtx._lib.lib, nvtx.colors, tensorplay.cuda.nvtx
        assert nvtx is plait.nvtx
        assert isinstance(nvtx.get_domain().get_event_attributes(), nvtx._lib.lib.EventAttributes)
        with tensorplay.cuda.nvtx.range("batch {{}} of {{n}} {{{{}}}}", 1, n=2):
            mark("inside")
    """)
    assert result.events("name", "depth") == [("batch 1 of 2 {}", 0), ("inside", 1)]
