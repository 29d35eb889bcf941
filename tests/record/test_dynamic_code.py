"""Code that is compiled from a string or unpickled: its class, its file and its text."""

import re
import sqlite3
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from support import interpreters
from support.attaching import in_both_ways, record_from_gate

DEFINE = """
import linecache, time, work

def define(name, text, scope):
    linecache.cache[name] = (len(text), None, text.splitlines(True), name)
    exec(compile(text, name, "exec"), scope)
    return scope.get("rule")
"""


def text_of(result, file, *options):
    return "".join(row["text"] + "\n" for row in result.rows("source", "--file", file, *options))


def callers_of(result, callee, *options):
    """Pairs of frames: each Python frame whose name matches `callee`, and the one that has called it."""
    return [
        (frames[at - 1], frames[at])
        for frames in result.stacks(frames="python", options=options)
        for at in range(1, len(frames))
        if re.fullmatch(callee, frames[at]["function"])
    ]


DATACLASSES = """
    import dataclasses, work

    def busy(name):
        scope = {"work": work}
        exec("def for_%s(*_): work.spin(0.12); return ''" % name, scope)
        return scope["for_" + name]

    @dataclasses.dataclass
    class Order:
        item: object
        __post_init__ = busy("order")

    class RushOrder(Order):
        pass

    class Shop:
        @dataclasses.dataclass(frozen=True)
        class Price:
            item: object
            __post_init__ = busy("price")

    class Item:
        __eq__, __repr__ = busy("comparing"), busy("showing")

    order = RushOrder(Item())
    price = Shop.Price(Item())
    repr(order)
    other = object.__new__(Shop.Price)
    vars(other)["item"] = Item()
    price == other
"""
METHODS = {
    ("for_order", "Order.__init__", "__main__"),
    ("for_price", "Shop.Price.__init__", "__main__"),
    ("for_showing", "Order.__repr__", "__main__"),
    ("for_comparing", "Shop.Price.__eq__", "__main__"),
}


def methods_in(result):
    pairs = callers_of(result, "for_.*")
    return {(callee["function"], caller["function"], caller["module"]) for caller, callee in pairs}


@pytest.mark.parametrize("version", [*{"3.7"} & {*interpreters.OLD_VERSIONS}, *interpreters.VERSIONS])
def test_each_dataclass_has_its_own_methods(record, version):
    assert methods_in(record(DATACLASSES, python=interpreters.find(version))) == METHODS


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.13"])
def test_classes_and_texts_that_reuse_addresses_are_kept_apart(record, version):
    program = """
        import dataclasses, gc
        for number in range(10, 30):
            exec("def number_%d(*_): time.sleep(0.01)" % number)
            pause = globals()["number_%d" % number]
            dataclasses.make_dataclass("Row%d" % number, ["a"], namespace={"__post_init__": pause})(0)
            gc.collect()
        for number in range(10, 30):
            pause = globals()["number_%d" % number]
            define("<rule>", "def rule(pause):\\n    pause(%d)\\n" % number, {})(pause)
            gc.collect()
    """
    result = record(DEFINE + textwrap.dedent(program), python=interpreters.find(version))

    pairs = callers_of(result, r"number_\d+", "--metric", "wait")
    numbers = {(caller["function"], caller["file"], callee["function"][-2:]) for caller, callee in pairs}
    assert {function == "rule" for function, _, _ in numbers} == {True, False}
    texts = {}
    for row in result.rows("source", "--function", "rule", "--metric", "wait"):
        texts[row["file"]] = row["text"]
    for function, file, number in numbers:
        if function == "rule":
            assert texts[file] == f"    pause({number})"
        else:
            assert function == f"Row{number}.__init__"


def test_a_text_in_linecache_outlives_its_program(record, python):
    text = "def rule(seconds):\n    # 规则\n    work.spin(seconds)\n"
    result = record(
        DEFINE + f"define('<规则 1>', {text!r}, globals())(0.15); import os; os._exit(0)", python=python
    )

    assert text_of(result, "<规则 1>") == text


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.14"])
def test_code_never_gets_the_text_that_has_replaced_its_own(record, version):
    values = ["x * 3 + 1", "x * 2.5", "x * 1000", "x.real", "x == 'yes'", "x * 2 + 1"]
    texts = [f"def rule(x, busy):\n    busy()\n    return {value}\n" for value in values]
    program = f"""
        def for_replaced(): work.spin(0.08)
        def for_current(): work.spin(0.12)
        rules = [define("<rule>", text, dict()) for text in {texts}]
        for rule in rules:
            rule(1, for_current if rule is rules[-1] else for_replaced)
    """
    result = record(DEFINE + textwrap.dedent(program), python=interpreters.find(version))

    files = {(callee["function"], caller["file"]) for caller, callee in callers_of(result, "for_.*")}
    assert files == {("for_replaced", "<rule>"), ("for_current", "<rule> #2")}
    assert not text_of(result, "<rule>").strip()
    assert text_of(result, "<rule> #2") == texts[-1]


# Pairs of statements that have the same names and constants.
LOOKALIKES = [
    ("return x + y", "return x - y"),
    ("x *= y", "x += y"),
    ("return x < y", "return x > y"),
    ("return x == y", "return x is y"),
    ("return x is y", "return x != y"),
    ("return -x", "return ~x"),
    ("return x", "return x + x"),
    ("return x or y", "return x and y"),
    ("return x and y", "return x or y"),
    ("return x in [y]", "return x not in [y]"),
    ("return (x +\n        y)", "return (x *  # not x + y\n        y)"),
]
EACH_WITH_TEXTS = [*sorted({"3.6", "3.7"} & {*interpreters.OLD_VERSIONS}), *interpreters.VERSIONS]


def texts_by_callee(result):
    """Each function named for_… that has waited, with the text that is shown for its caller's file."""
    pairs = callers_of(result, "for_.*", "--metric", "wait")
    files = {(callee["function"], caller["file"]) for caller, callee in pairs}
    texts = {file: text_of(result, file, "--metric", "wait") for file in {file for _, file in files}}
    return {(callee, texts[file] if texts[file].strip() else "") for callee, file in files}


# Unlike time.sleep, whose deadline may have passed by the time of its system call, this always waits.
PAUSE = """
import select

def pause(name):
    exec("def for_%s(): select.select([], [], [], 0.005)" % name, globals())
    return globals()["for_" + name]
"""


@pytest.mark.parametrize("version", EACH_WITH_TEXTS)
def test_code_never_gets_a_later_text_with_other_operators(record, version):
    pairs = [[f"def rule(x, y, pause):\n    pause()\n    {line}\n" for line in pair] for pair in LOOKALIKES]
    program = f"""
        for number, texts in enumerate({pairs}):
            replaced, current = [define("<rule %d>" % number, text, dict()) for text in texts]
            replaced(2, 3, pause("replaced"))
            current(2, 3, pause("current"))
    """
    result = record(DEFINE + PAUSE + textwrap.dedent(program), python=interpreters.find(version))

    expected = {("for_current", current) for _, current in pairs}
    assert texts_by_callee(result) == {("for_replaced", ""), *expected}


@pytest.mark.parametrize("version", ["3.8", "3.10", "3.11"])
@pytest.mark.parametrize("file", ["<rule>", "rule.py"])
def test_code_never_gets_the_text_of_earlier_code_at_its_address(record, version, file):
    operators = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "mask": "&"}
    template = "def rule(x, pause):\n    for _ in range(3000): x %s x\n    pause()\n"
    program = f"""
        import gc
        pauses = {{name: pause(name) for name in {operators}}}
        for name, operator in 4 * list({operators}.items()):
            define({file!r}, {template!r} % operator, dict())(1, pauses[name])
            gc.collect()
    """
    result = record(DEFINE + PAUSE + textwrap.dedent(program), python=interpreters.find(version))

    assert texts_by_callee(result) == {(f"for_{name}", template % sign) for name, sign in operators.items()}


def test_comments_are_left_out_once_a_function_has_had_two_texts(record):
    template = "def rule(pause):\n    pause()  # %s\n    return '# no comment'\n"
    program = f"""
        rules = [define("<rule>", {template!r} % name, dict()) for name in ("first", "second")]
        for rule in rules:
            rule(pause("any"))
    """
    result = record(DEFINE + PAUSE + textwrap.dedent(program))

    assert texts_by_callee(result) == {("for_any", template % "...")}


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.14"])
def test_a_text_that_two_different_functions_match_is_shown_for_neither(record, version):
    template = "def rule(x, y, pause):\n    for _ in range(3000): %s\n    pause()\n"
    bodies = {
        "operands": ["x - y", "y - x"],
        "factors": ["2.5 * x + 3.5 * y", "3.5 * x + 2.5 * y"],
        "same": ["x * y"] * 2,
    }
    program = f"""
        for name, pair in {bodies}.items():
            first, second = [define("<%s>" % name, {template!r} % body, dict()) for body in pair]
            first(1, 2, pause(name))
            second(1.5, 2.5, pause(name))
    """
    result = record(DEFINE + PAUSE + textwrap.dedent(program), python=interpreters.find(version))

    assert texts_by_callee(result) == {
        ("for_operands", ""),
        ("for_factors", ""),
        ("for_same", template % "x * y"),
    }


@pytest.mark.parametrize("version", EACH_WITH_TEXTS)
def test_what_the_compiler_adds_or_leaves_out_costs_no_text(record, version):
    text = textwrap.dedent("""\
        @same
        def rule(x, pause, limit=2 * 8, *rest):
            for y in range(-1, limit ** 2):  # long enough to be specialised
                x += (1 << 3) * y % 7 - -y
                if 0 <= y < x and not y & 1 or x is None:
                    x = sum([z * 2 for z in (1, 2) if z != y], (lambda z: ~z)(x))
            size: int = len("%s-%s" % (x, y)) + len(f"{x + 1:>{limit}} #" "a+b")
            try:
                with open(__file__) as file:
                    assert file not in rest, max(*[x, y], **{})
                    pause()
            finally:
                while x > 10 ** 3: x //= 2
            return x if x else -size
    """)
    program = f"define('<rule>', {text!r}, dict(same=lambda f: f, __file__=__file__))(1, pause('any'))"
    result = record(DEFINE + PAUSE + program, python=interpreters.find(version))

    assert texts_by_callee(result) == {("for_any", text)}


def test_keep_last_bounds_the_texts_and_keeps_those_in_use(record):
    program = """
        import os, sqlite3

        def define_large(name):
            return define(name, "def rule(wait):\\n    wait()\\n# %s\\n" % os.urandom(100_000).hex(), {})

        def sizes():
            with sqlite3.connect("file:result-0.plait?mode=ro", uri=True, timeout=600) as file:
                return dict(file.execute("SELECT path, length(text) FROM files WHERE path LIKE '<large %'"))

        def main():
            for number in range(40):
                define_large("<large %d>" % number)(pause("once"))
            while len(sizes()) < 40 or sum(filter(None, sizes().values())) > 2 << 20:
                work.spin(0.01)
                time.sleep(0.1)
            work.answer(sizes())

        define("<oldest>", "def rule(main):\\n    main()\\n", {})(main)
    """
    result = record(DEFINE + PAUSE + textwrap.dedent(program), options=["--keep-last=500ms"], timeout=600)

    assert len(result.answer) == 40 and result.answer["<large 39>"] > 100_000
    with closing(sqlite3.connect(result.path)) as file:
        assert file.execute("SELECT length(text) > 0 FROM files WHERE path = '<oldest>'").fetchone() == (1,)


def test_code_that_is_first_seen_by_an_allocation_has_its_text(record):
    text = "def rule():\n    return bytearray(50 << 20)\n"
    result = record(DEFINE + f"define('<rule>', {text!r}, dict())()", options=["-a", "memory"])

    rows = result.rows("source", "--file", "<rule>", "--metric", "allocated")
    assert [row["text"] for row in rows if row["total"] >= 50 << 20] == ["    return bytearray(50 << 20)"]


def test_all_functions_of_a_long_text_share_it(record):
    text = "".join(f"def step_{number}():\n    work.spin(0.1)\n\n" for number in range(200)).strip() + "\n"
    result = record(DEFINE + f"define('steps.py', {text!r}, globals()); step_7(); step_100(); step_199()")

    assert {frame["file"] for _, frame in callers_of(result, r"step_\d+")} == {"steps.py"}
    assert text_of(result, "steps.py") == text


def test_odd_entries_of_linecache_do_no_harm(record):
    result = record("""
        import linecache, work
        text = "def rule():\\n    work.spin(0.1)\\n"
        entries = {
            "<bare>": (0, None, text.splitlines(), ""),
            "<lazy>": (lambda: text,),
            "<numbers>": (0, None, [1, 2], ""),
            "<huge>": (0, None, [text, "#" * (3 << 20)], ""),
            "<none>": None,
        }
        linecache.cache.update(entries)
        for name in entries:
            exec(compile(text, name, "exec"))
            rule()
    """)

    rows = result.rows("source", "--function", "rule")
    assert {row["file"] for row in rows} == {"<bare>", "<lazy>", "<numbers>", "<huge>", "<none>"}
    assert [(row["file"], row["line"]) for row in rows if row["text"]] == [("<bare>", 1), ("<bare>", 2)]


def test_a_text_from_linecache_is_masked_and_can_be_left_out(record):
    text = 'def rule():\n    password = "FAKE7x9FAKE"\n    work.spin(0.1)\n'
    program = DEFINE + f"define('<rule>', {text!r}, globals())()"

    assert '    password = "***"\n' in text_of(record(program), "<rule>")
    assert not text_of(record(program, options=["--no-source"]), "<rule>").strip()


@in_both_ways
def test_an_attach_finds_classes_and_texts(script, way):
    text = "def rule():\n    work.spin(0.3)\n"
    program = textwrap.dedent(DATACLASSES).replace("0.12", "0.3") + DEFINE
    path = script(program + f"define('<rule>', {text!r}, globals())()")

    result = record_from_gate([sys.executable, path], way)

    assert methods_in(result) >= METHODS
    assert text_of(result, "<rule>") == text


def test_ipython_cells_have_their_text(record, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cell = "import work\nfor seconds in [0.15]:\n    work.spin(seconds)\n"
    result = record(f"""
        from IPython.core.interactiveshell import InteractiveShell
        from ipykernel.compiler import XCachingCompiler
        InteractiveShell(compiler_class=XCachingCompiler).run_cell({cell!r})
    """)

    (file,) = {caller["file"] for caller, _ in callers_of(result, "spin")}
    assert not Path(file).exists() and text_of(result, file) == cell


def test_attrs_methods_have_their_class_and_text(record, libraries_python):
    result = record(
        """
        import attrs, work

        @attrs.define
        class Order:
            size: int
            def __attrs_post_init__(self): work.spin(0.15)

        Order(1)
        """,
        python=libraries_python,
    )

    assert "    self.size = size" in [
        row["text"] for row in result.rows("source", "--function", "Order.__init__")
    ]


def test_functions_keep_their_file_in_joblibs_workers(record, libraries_python):
    result = record(
        """
        import work
        from joblib import Parallel, delayed

        def simulate(seconds):
            return work.timed(work.spin, seconds)  # the hot line

        # This one has the script's globals, but is not from its file.
        exec("\\n" * 4 + "def simulate_too(seconds):\\n    return work.spin(seconds)")

        calls = [delayed(simulate)(0.2), delayed(simulate)(0.2), delayed(simulate_too)(0.2)]
        Parallel(n_jobs=2)(calls)
        """,
        python=libraries_python,
    )

    (hot,) = [row for row in result.rows("source", "--file", "program.py") if "the hot line" in row["text"]]
    assert hot["total"] == pytest.approx(result.cpu("function=simulate")) and hot["total"] > 0
    assert {caller["file"] for caller, _ in callers_of(result, "timed")} == {
        str(Path("program.py").resolve())
    }
    assert {frame["file"] for _, frame in callers_of(result, "simulate_too")} == {"<dynamic-code>"}
