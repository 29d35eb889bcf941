"""VTune's -collect and -command, and the effect of each of their options."""

import os
import sys
from pathlib import Path

import pytest
from support.attaching import running
from support.plait import PLAIT, Recording, plait, wait_until

SPIN = "import work; work.spin(0.15)"
ENDLESS = "import work\nprint(flush=True)\nwhile True: work.spin(0.01)"


@pytest.fixture
def collect(script):
    def run(*options, source=SPIN, analysis="hotspots", status=0):
        done = plait("-collect", analysis, *options, "--", sys.executable, script(source), status=status)
        return Recording(max(Path().rglob("*.plait"), key=os.path.getmtime, default=None), done)

    return run


@pytest.mark.parametrize(
    "line",
    [
        "-collect hotspots -result-dir out --",
        "-collect=hotspots -result-dir=out",
        "--collect hotspots --result-dir out",
        "--collect=hotspots --result-dir=out --",
        "-r out -c hotspots",
        "-collect hotspots -result out -follow-child -k sampling-mode=sw",
    ],
)
def test_each_way_to_type_it(script, line):
    done = plait(*line.split(), sys.executable, script("import sys; print(sys.argv[1:])"), "-r", "own")

    assert done.stdout.startswith("['-r', 'own']\nElapsed Time: ")
    assert f"-r {Path('out').absolute()} -command stop" in done.stderr.splitlines()[0]
    assert Recording("out").totals["complete"]


def test_result_directories_share_a_counter(collect):
    for analysis in ("hotspots", "threading", "memory-consumption"):
        collect("-q", analysis=analysis, source="")
    for _ in range(2):
        collect("-q", "-user-data-dir", "data", "-r", "in/run@@@_{at}", source="")

    assert sorted(str(path.parent) for path in Path().rglob("*.plait")) == [
        "data/in/run000_hs",
        "data/in/run001_hs",
        "r000hs",
        "r001tr",
        "r002mc",
    ]
    assert Recording("r000hs").totals["wait_s"] is None and Recording("r001tr").totals["wait_s"] is not None
    assert "Allocation Size" in plait("-report", "summary").stdout
    assert "Allocation Size" not in plait("-report", "summary", "-r", "r@@@hs").stdout
    assert "is not empty" in collect("-r", "r000hs", status=125).done.stderr


@pytest.mark.parametrize(
    ("options", "interval_s"),
    [
        ([], 0.01),
        (["-knob", "sampling-interval=20"], 0.02),
        (["-target-duration-type", "medium"], 0.02),
        (["-knob", "sampling-mode=hw", "-knob", "sampling-interval=8"], 0.008),
    ],
)
def test_the_interval(collect, options, interval_s):
    result = collect("-q", *options, source="import work; work.spin(0.4)")
    assert result.totals["interval_s"] == pytest.approx(interval_s, rel=0.3)


def test_the_threshold_for_allocations(collect):
    def totals(size):
        knob = f"mem-object-size-min-thres={size}"
        return collect("-q", "-knob", knob, analysis="memory-consumption", source="").totals

    assert totals(32)["memory_exact"] and totals(4096)["memory_interval_bytes"] == 4096


def test_the_summary_and_the_exit_status(collect):
    failing = "raise SystemExit(7)"
    assert "Top Hotspots" in collect().done.stdout
    assert collect("-no-summary", source=failing).done.stdout == ""
    quiet = collect("-q", "-return-app-exitcode", source=failing, status=7).done
    assert quiet.stdout == quiet.stderr == ""


def test_the_working_directory(collect):
    os.mkdir("there")
    result = collect("-q", "-app-working-dir", "there", source="import os; print(os.getcwd())")
    assert result.done.stdout == f"{Path('there').absolute()}\n" and result.path.parent == Path("r000hs")


def test_the_duration_ends_the_program(collect):
    totals = collect("-d", "0.6", "-resume-after", "0.3", source=ENDLESS).totals
    assert totals["elapsed_s"] >= 0.6 and 0.3 <= totals["paused_s"] < totals["elapsed_s"]
    assert collect("-duration", "unlimited").totals["exit_code"] == 0


def test_starting_paused(collect):
    assert collect("-start-paused").cpu() == 0


@pytest.mark.parametrize(
    ("options", "children"),
    [
        ([], 2),
        (["-no-follow-child"], 0),
        (["-strategy", ":trace:notrace"], 0),
        (["-strategy", "ldconfig:notrace:notrace,env:notrace:notrace"], 1),
    ],
)
def test_children(collect, options, children):
    source = f"""
        import subprocess, sys
        for start in ([], ["env"]): subprocess.run([*start, sys.executable, "-c", "{SPIN}"])
    """
    result = collect("-q", *options, source=source)
    assert result.cpu("function=spin") == pytest.approx(0.15 * children, abs=0.06)


def test_the_data_limit_and_the_ring_buffer(collect):
    source = "import time, work; work.spin(0.1); time.sleep(1.2)"
    assert "data_limit" in dict(collect("-data-limit=0.01", source=source).warnings)
    result = collect("-data-limit=0", "-ring-buffer", "0.5", source=source)
    assert list(dict(result.warnings)) == ["kept_last"] and result.cpu("function=spin") == 0


@pytest.mark.parametrize("option", ["-search-dir", "-source-search-dir"])
def test_sources_that_have_moved(collect, script, option):
    os.mkdir("moved")
    script("import work\nwork.spin(0.15)  # the line", "moved/module.py")
    source = "exec(compile(open('moved/module.py').read(), '/gone/module.py', 'exec'))"
    assert "# the line" in collect(option, "moved", source=source).text("source", "--file=module.py")


def test_modes_given_to_a_collection_are_its_reports_defaults(collect):
    collect("-q", "-mrte-mode=native")
    assert "_PyEval_" in plait("-R", "top-down").stdout and " spin" not in plait("-R", "top-down").stdout
    assert " spin" in plait("-R", "top-down", "-mrte-mode=mixed").stdout


def test_options_that_do_not_matter_get_a_note(collect):
    options = ["-run-pass-thru=--no-altstack", "-finalization-mode", "full", "-v", "-no-auto-finalize"]
    knobs = ["enable-stack-collection=true", "stack-size=0", "enable-user-tasks=true"]
    result = collect(*options, *(word for knob in knobs for word in ("-knob", knob)))

    assert result.done.stderr.count("has no effect") == 7 and result.cpu("function=spin") > 0.1
    assert "needs no finalizing" in plait("-finalize", "-r", "r000hs").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-collect uarch-exploration true", "plait has no uarch-exploration analysis"),
        ("-collect hotspot true", "did you mean 'hotspots'"),
        ("-collect hotspots", "needs a program"),
        ("-collect hotspots -knob sampling-and-waits=hw true", "hotspots has no knob sampling-and-waits"),
        ("-collect hotspots -knob sampling-interval=soon true", "needs a number"),
        ("-collect hotspots -analyze-system true", "not the whole system"),
        ("-collect hotspots -s true", "-sort-asc has no effect"),
        ("-collect hotspots -ta 1", "could be -target-pid or"),
        ("-collect hotspots -report summary", "need a call each"),
        ("-collect hotspots -strategy all true", "NAME:SELF:CHILDREN"),
        ("-collect hotspots -mrte-mode=java true", "unknown -mrte-mode 'java'"),
    ],
)
def test_a_wrong_collection_leaves_nothing(line, message):
    assert message in plait(*line.split(), status=125).stderr and os.listdir() == []


def test_help():
    assert "-knob NAME=VALUE" in plait("-help").stdout
    assert "sampling-and-waits" in plait("-help", "collect", "threading").stdout
    assert "bin-count" in plait("-help", "report", "timeline").stdout


def tell(command):
    return plait("-r", "r000hs", "-command", command).stdout


def test_commands_reach_a_collection_by_its_directory(script):
    with running([PLAIT, "-collect", "hotspots", "-q", sys.executable, script(ENDLESS)]) as collection:
        assert "recording" in tell("status")
        tell("pause")
        assert "paused" in tell("status")
        tell("resume"), tell("mark"), tell("stop")
        assert collection.wait() == 0
    result = Recording("r000hs")
    assert result.totals["paused_s"] > 0 and result.events("style") == ["mark"]


def test_detach_leaves_the_program_running(script):
    program = script("print(flush=True); print(input())")
    with running([PLAIT, "-collect", "hotspots", "-q", sys.executable, program]) as collection:
        tell("detach")
        wait_until(lambda: Recording("r000hs").totals["complete"])
        assert collection.communicate("still here\n")[0] == "still here\n"


@pytest.mark.parametrize("option", ["-target-pid", "-target-process"])
def test_attaching_leaves_the_program_running(script, option):
    name = f"endless{os.getpid()}.py"
    with running([sys.executable, script(ENDLESS, name)]) as process:
        done = plait(
            "-collect", "hotspots", option, str(process.pid) if "pid" in option else name, "-d", "0.4"
        )
        assert "spin" in done.stdout and process.poll() is None


@pytest.mark.parametrize("options", [[], ["-user-data-dir", "absent"]])
def test_a_command_never_falls_back_on_another_recording(record, options):
    record(["true"])
    assert "no result matches" in plait(*options, "-command", "stop", status=1).stderr


def test_the_duration_ends_the_program_after_the_data_limit_too(collect):
    result = collect("-data-limit", "0.001", "-duration", "1", source=ENDLESS)
    assert "data_limit" in dict(result.warnings)


def test_the_working_directory_is_in_pwd(monkeypatch, tmp_path):
    Path("there").mkdir()
    monkeypatch.setenv("PWD", str(tmp_path))
    done = plait("-c", "hotspots", "-q", "-app-working-dir", "there", "printenv", "PWD")
    assert done.stdout == f"{tmp_path}/there\n"
