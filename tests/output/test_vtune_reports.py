"""VTune's -report: its layouts and options, against plait's own views of the same results."""

import csv
import io
import os
import re
import sys

import pytest
from support.plait import PACKAGE, PROGRAMS, Recording, plait

CPU = ["CPU Time", "CPU Time:Effective Time", "CPU Time:Spin Time", "CPU Time:Overhead Time"]
DETAILS = ["Module", "Function (Full)", "Source File", "Start Address"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collected")
    for analysis, scale in (("hotspots", 1), ("threading", 1), ("memory-consumption", 1), ("hotspots", 2)):
        command = [sys.executable, PROGRAMS / "two_phases.py", str(scale)]
        plait("-c", analysis, "-q", *command, cwd=folder, env={**os.environ, "PYTHONPATH": str(PACKAGE)})
    return folder


@pytest.fixture(autouse=True)
def in_folder(in_empty_folder, folder, monkeypatch):
    monkeypatch.chdir(folder)


def text(report, *options, result="r000hs"):
    return plait("-report", report, "-r", result, *options).stdout


def rows(report, *options, **keywords):
    lines = io.StringIO(text(report, "-format", "csv", *options, **keywords))
    return list(csv.DictReader(lines, delimiter="\t"))


def amounts(table, name, column="CPU Time"):
    return {row[name]: pytest.approx(float(row[column]), abs=1e-6) for row in table}


def test_hotspots_as_csv():
    table = rows("hotspots")
    own = Recording("r000hs").rows("hotspots")

    assert list(table[0]) == ["Function", *CPU, *DETAILS]
    assert [table[0][column] for column in ("Function", "Module", "Source File")] == [
        "spin",
        "work",
        "work.py",
    ]
    assert table[0]["CPU Time"] == f"{own[0]['self']:.6f}" and table[0]["CPU Time:Spin Time"] == "0.0"
    assert sum(float(row["CPU Time"]) for row in table) == pytest.approx(Recording("r000hs").cpu(), abs=1e-4)


def test_hotspots_as_text():
    titles, dashes, first, *_ = text("hotspots").splitlines()
    assert re.split("  +", titles) == ["Function", *CPU, *DETAILS] and set(dashes) == {"-", " "}
    assert re.match(r"spin +0\.5\d\ds +0\.5\d\ds +0s +0s  work ", first)


@pytest.mark.parametrize(
    ("name", "delimiter"), [("comma", ","), ("semicolon", ";"), ("colon", ":"), ("|", "|")]
)
def test_delimiters_and_the_output_file(tmp_path, name, delimiter):
    assert (
        text("hotspots", "-format=csv", "-csv-delimiter", name, "-report-output", tmp_path / "out.csv") == ""
    )
    with open(tmp_path / "out.csv") as file:
        assert list(csv.DictReader(file, delimiter=delimiter)) == rows("hotspots")


def test_columns_order_and_number_of_rows():
    table = rows("hotspots")
    by_name = sorted(row["Function"] for row in table)

    assert list(rows("hotspots", "-column", "spin,Module")[0]) == ["Function", "CPU Time:Spin Time", "Module"]
    assert list(rows("hotspots", "-columns=CPU Time:Self")[0]) == ["Function", "CPU Time"]
    assert text("hotspots", "-column=?").splitlines() == list(table[0])
    assert [row["Function"] for row in rows("hotspots", "-sort-asc", "Function")] == by_name
    assert [row["Function"] for row in rows("hotspots", "-S", "Spin,Function")] == by_name[::-1]
    assert rows("hotspots", "-s", "CPU Time")[-1] == table[0] and rows("hotspots", "-limit", "1") == table[:1]
    (hottest,) = rows("hotspots", "-cumulative-threshold-percent", "50")
    assert float(hottest["Cumulative Percent"]) == pytest.approx(
        100 * float(table[0]["CPU Time"]) / Recording("r000hs").cpu(), abs=0.01
    )


def test_each_grouping_keeps_the_total():
    groupings = [line.split()[0] for line in text("hotspots", "-group-by=?").splitlines()]
    assert {"function", "module", "thread", "process-id", "source-line", "task"} < set(groupings)
    for name in set(groupings) - {"sync-obj", "callstack", "function-callstack"}:
        total = sum(float(row["CPU Time"]) for row in rows("hotspots", "-group-by", name))
        assert total == pytest.approx(Recording("r000hs").cpu(), abs=1e-4), name
    assert list(rows("hotspots", "-group-by", "thread-id,module")[0])[:3] == ["TID", "Module", "CPU Time"]
    assert "Function Stack" in rows("hotspots", "-group-by", "callstack")[0]


def test_tasks():
    table, own = rows("hotspots", "-group-by", "task"), Recording("r000hs").ranges()
    for name in ("first", "second"):
        assert own[name]["cpu_s"] == amounts(table, "Task Type")[name]
        assert own[name]["total_s"] == amounts(table, "Task Type", "Task Time")[name]


def test_filters():
    def functions(*filters):
        return {row["Function"] for row in rows("hotspots", *(f"-filter={text}" for text in filters))}

    assert functions("module=work") == {"spin"} and functions("module!=work") == functions() - {"spin"}
    assert functions("module=work", "module=libc.so.6") == {"spin"} | functions("module=libc.so.6")
    assert functions("module=work", "process=other") == set() and "spin" in functions("process=python*")
    assert amounts(rows("hotspots", "-filter", "task=second"), "Function")["spin"] == Recording("r000hs").cpu(
        "range=second", "function=spin"
    )
    within = sum(float(row["CPU Time"]) for row in rows("hotspots", "-time-filter", "0.1:0.3"))
    assert within == pytest.approx(
        Recording("r000hs").report("summary", "--time=0.1:0.3")["totals"]["cpu_s"], abs=1e-4
    )


@pytest.mark.parametrize(
    ("option", "own"),
    [
        ("-call-stack-mode=all", "--frames=all"),
        ("-call-stack-mode=user-only", "--frames=user"),
        ("-call-stack-mode=user-plus-one", "--frames=user-plus-one"),
        ("-mrte-mode=managed", "--frames=python"),
        ("-mrte-mode=native", "--frames=native"),
        ("-mrte-mode=native -inline-mode=off", "--frames=native --no-inline"),
    ],
)
def test_modes(option, own):
    expected = {row["function"] for row in Recording("r000hs").rows("hotspots", *own.split()) if row["self"]}
    assert {row["Function"] for row in rows("hotspots", *option.split())} == expected


def test_top_down():
    table, result = rows("top-down"), Recording("r000hs")
    stack = [row["Function Stack"] for row in table]
    start = stack.index("   heavy")

    assert stack[:3] == ["Total", " <module>", "  main"] and stack[start + 1] == "    spin"
    assert table[0]["CPU Time:Total"] == "100.000000"
    assert float(table[start]["CPU Time:Total"]) == pytest.approx(
        100 * result.cpu("function=heavy") / result.cpu(), abs=0.01
    )
    assert float(table[start + 1]["CPU Time:Self"]) == pytest.approx(0.4, abs=0.04)
    assert "(TID: " in rows("top-down", "-group-by", "thread")[1]["Function Stack"]


def test_callstacks():
    table = rows("callstacks")
    assert list(table[0]) == ["Function", "Function Stack", *CPU, *DETAILS]
    assert [row["Function"] or row["Function Stack"] for row in table[:5]] == [
        "spin",
        "heavy",
        "main",
        "<module>",
        "light",
    ]
    assert float(table[1]["CPU Time"]) + float(table[4]["CPU Time"]) == pytest.approx(
        float(table[0]["CPU Time"]), abs=1e-5
    )


def test_gprof():
    blocks, index = text("gprof-cc").split("Index by function name")
    (block,) = [
        block for block in blocks.split("\n\n") if re.search(r"^\[\d+\].* heavy ", block, re.MULTILINE)
    ]
    assert [line.split()[-2] for line in block.splitlines()][:3] == [
        "main",
        "heavy",
        "spin",
    ] and " heavy" in index


def test_timeline():
    table = rows("timeline")
    assert (
        list(table[0]) == ["timeBin", "Bin Start Time", "Bin End Time", "CPU Time:Self"] and len(table) == 30
    )
    assert sum(float(row["CPU Time:Self"]) for row in table) == pytest.approx(
        Recording("r000hs").cpu(), abs=1e-4
    )
    knobs = ["bin-count=2", "start=0.1", "end=0.3", "group-by=module", "column-by=CPUTime"]
    table = rows("timeline", *(f"-report-knob={knob}" for knob in knobs))
    assert [(row["Module"], row["Bin End Time"]) for row in table[:2]] == [
        ("work", "0.200000"),
        ("work", "0.300000"),
    ]


def test_source():
    own = ["-source-object", "function=main", "-source-object", f"source-file-path={PROGRAMS}/two_phases.py"]
    table = rows("hotspots", *own, "-column", "CPU Time:Total")
    hottest = max(table, key=lambda row: float(row["CPU Time:Total"]))
    source = (PROGRAMS / "two_phases.py").read_text().splitlines()
    assert hottest["Source"] == source[int(hottest["Source Line"]) - 1] == "        heavy()"


def test_the_difference_is_the_first_minus_the_second():
    first = rows("hotspots", "-r", "r003hs")[0]
    assert list(first) == [
        "Function",
        "Module",
        "Result 1:CPU Time",
        "Result 2:CPU Time",
        "Difference:CPU Time",
    ]
    assert first["Function"] == "spin" and float(first["Difference:CPU Time"]) == pytest.approx(
        -0.4, abs=0.06
    )


def test_waits():
    lock = rows("hotspots", "-group-by", "sync-obj", result="r001tr")[0]
    own = Recording("r001tr").rows("waits", "--sort=wait_s")[0]
    assert lock["Sync Object"].startswith("Lock 0x") and lock["Wait Count"] == "1"
    assert float(lock["Wait Time"]) == pytest.approx(own["wait_s"], abs=1e-6)


def test_memory():
    table = {row["Function"]: row for row in rows("hotspots", result="r002mc")}
    titles = ["Allocation/Deallocation Delta", "Allocation Size", "Deallocation Size", "Allocations"]
    assert list(table["keep"])[1:5] == titles
    assert [int(table["keep"][title]) for title in titles] == pytest.approx([30e6, 30e6, 0, 1], rel=0.02)


@pytest.mark.parametrize(
    ("result", "parts"),
    [
        (
            "r000hs",
            [
                "\n    CPU Time: 0.",
                "\n        Spin Time: 0s",
                "Top Hotspots",
                "% of CPU Time(%)",
                "Top Tasks",
            ],
        ),
        (
            "r001tr",
            ["Effective CPU Utilization: ", "logical CPUs)", "Top Waiting Objects", "\n | Contended lock"],
        ),
        ("r002mc", ["\n    Allocation Size: ", "Top Memory-Consuming Functions", " 30.0 MB "]),
    ],
)
def test_summaries(result, parts):
    summary = text("summary", result=result)
    assert [
        part for part in [*parts, "Collection and Platform Info", "two_phases.py 1"] if part not in summary
    ] == []
    assert " | " not in text("summary", "-report-knob", "show-issues=false", result=result)
    elapsed = rows("summary", result=result)[0]
    assert (elapsed["Hierarchy Level"], elapsed["Metric Name"]) == ("0", "Elapsed Time")
    assert float(elapsed["Metric Value"]) == pytest.approx(Recording(result).totals["elapsed_s"], abs=1e-6)


def test_the_highest_result_is_the_default():
    assert "two_phases.py 2" in plait("-R", "summary").stdout


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("-R hw-events", 2, "plait has no hw-events report"),
        ("-R hotspots -group-by address", 2, "have no address"),
        ("-R hotspots -column nothing", 2, "no column 'nothing'"),
        ("-R hotspots -filter spin", 2, "KEY=VALUE"),
        ("-R hotspots -format xml", 2, "unknown format"),
        ("-R hotspots r000hs", 2, "as -r DIR"),
        ("-R top-down -r r000hs -r r003hs", 2, "only -report hotspots"),
        ("-R timeline -report-knob bins=3", 2, "no knob"),
        ("-R hotspots -r r000hs -r r002mc", 1, "no metric in common"),
        ("-R hotspots -r missing", 1, "missing"),
        ("-R hotspots -source-object function=absent", 1, "no sample"),
        ("-command stop -r r000hs", 1, "r000hs"),
        ("-r r000hs", 2, "name a command first"),
    ],
)
def test_what_cannot_be_done(line, status, message):
    assert message in plait(*line.split(), status=status).stderr


def test_a_filter_on_functions_leaves_a_task_its_time():
    whole, filtered = (
        rows("hotspots", "-group-by", "task", *more) for more in ([], ["-filter=function=spin"])
    )
    for column in "Task Time", "Task Count":
        assert (
            amounts(filtered, "Task Type", column)["first"]
            == amounts(whole, "Task Type", column)["first"].expected
        )


def test_no_option_is_dropped_in_silence():
    both = plait("-R", "hotspots", "-mrte-mode=native", "-call-stack-mode=user-only")
    assert "-call-stack-mode has no effect" in both.stderr
    two = plait("-R", "hotspots", "-r", "r000hs", "-r", "r003hs", "-source-object", "function=spin", status=2)
    assert "takes one result" in two.stderr
    assert "Cumulative Percent" in rows("hotspots", "-cumulative-threshold-percent=90", "-column=Spin")[0]
    assert "a number" in plait("-R", "hotspots", "-format=csv", "-csv-delimiter=.", status=2).stderr
