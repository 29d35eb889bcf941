"""Commands, help, and what bad input gets: one line, the documented status, and nothing lost."""

import os
import random
import re
import resource
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from support.plait import PLAIT, ROOT, Recording, plait

COMMANDS = [
    "record",
    "report",
    "view",
    "diff",
    "control",
    "export",
    "query",
    "dump",
    "top",
    "merge",
    "doctor",
]
ON_PATH = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def refused(*arguments, status, saying, **keywords):
    done = plait(*arguments, status=status, **keywords)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    assert done.stderr.startswith("plait: ") and saying in done.stderr


@pytest.fixture
def result(record):
    return record("import work; work.spin(0.1)")


def test_scripts_and_modules_run_under_python_and_results_are_numbered(script, tmp_path):
    script("import sys, work; work.spin(0.1); print(sys.argv[1:])", "app.py")
    first = plait("record", "app.py", "--force", "-q", env=ON_PATH)
    second = plait("record", "-q", "-m", "app", "--help", env=ON_PATH)

    assert first.stdout == "['--force', '-q']\n" and "plait report hotspots app-1.plait" in first.stderr
    assert (second.stdout, second.stderr) == ("['--help']\n", "")
    assert sorted(path.name for path in tmp_path.glob("*.plait*")) == ["app-1.plait", "app-2.plait"]
    assert plait("report").stdout.startswith("python -m app --help")
    assert plait("report", "--limit=1", "app-1.plait", "hotspots").stdout.startswith("python app.py")


def test_the_output_name_expands(tmp_path):
    plait(
        "record",
        "-q",
        "-a",
        "hotspots",
        "-o",
        "{host}.{rank}.{pid}.{x}",
        "true",
        env={**os.environ, "RANK": "7"},
    )

    (name,) = os.listdir(tmp_path)
    assert re.fullmatch(rf"{re.escape(os.uname().nodename)}\.7\.\d+\.{{x}}", name)


@pytest.mark.parametrize("name", [":memory:", "file:x?mode=ro", "-.plait"])
def test_names_that_sqlite_or_options_would_misread(name):
    plait("record", "-q", "-o", name, "true")

    assert plait("report", "summary", "--", name).stdout.startswith("true\n")


def test_help_and_version():
    assert re.fullmatch(r"plait \d+\.\d+\.\d+\n", plait("--version").stdout)
    assert all(command in plait("--help").stdout for command in COMMANDS)
    assert "Usage" in plait(status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_examples_and_each_option_is_in_the_manual(command):
    text = plait(command, "--help").stdout
    manual = "".join(
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("commands.md", "diff.md")
    )

    assert f"Examples:\n  plait {command}" in text and text == plait("help", command).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert [
        option for option in re.findall(r"^  (?:-., )?(--[a-z-]+)", text, re.M) if option not in manual
    ] == []


def test_doctor_makes_a_trial_recording():
    text = plait("doctor", env=ON_PATH).stdout

    assert "ok      recording" in text and "ok      Python" in text
    assert "limited Python" in plait("doctor", env={"PATH": "/nowhere"}).stdout


@pytest.mark.parametrize(
    "arguments, status, saying",
    [
        ("recrod", 2, "did you mean 'record'?"),
        ("train.py", 2, "plait record train.py"),
        ("report hotspot", 2, "did you mean 'hotspots'?"),
        ("report flames", 2, "choose from summary, hotspots"),
        ("report --filter fucntion=x", 2, "did you mean 'function'?"),
        ("report --filter function", 2, "KEY=VALUE"),
        ("report --filter pid=abc", 2, "needs a number"),
        ("report --group-by thread,", 2, "unknown key"),
        ("report --frames pyhton", 2, "did you mean 'python'?"),
        ("report --fromat csv", 2, "did you mean '--format'?"),
        ("report --format xml", 2, "choose from text, csv, json"),
        ("report --limit", 2, "needs a value"),
        ("report --limit -1", 2, "whole number"),
        ("report --no-inline=yes", 2, "takes no value"),
        ("report --time 5", 2, "FROM:TO"),
        ("report --time 5:1", 2, "ends before"),
        ("report --from noon", 2, "ISO 8601"),
        ("report hotspots --sort slef", 2, "did you mean 'self'?"),
        ("report hotspots --metric rss", 2, "timeline"),
        ("report hotspots --function spin", 2, "--filter function=spin"),
        ("report timeline --metric rss --group-by function", 2, "belongs to a process"),
        ("report callers", 2, "needs --function"),
        ("report source --function spni", 1, "did you mean 'spin'?"),
        ("report source --file nothing.py", 1, "nothing.py"),
        ("report absent.plait", 1, "absent.plait: No such file"),
        ("report -o nowhere/out.txt", 1, "No such file"),
        ("report -o /dev/full", 1, "No space left"),
        ("export", 2, "--format collapsed"),
        ("export --format colapsed", 2, "did you mean 'collapsed'?"),
        ("record", 125, "needs a command"),
        ("record --intervall 1ms true", 125, "did you mean '--interval'?"),
        ("record --interval 4 true", 125, "not a time"),
        ("record --interval 99us true", 125, "at least 100us"),
        ("record -a hotspot true", 125, "did you mean 'hotspots'?"),
        ("record --search-dir nowhere true", 125, "nowhere"),
        ("record -o nowhere/r.plait echo ran", 125, "No such file"),
        ("record --force -o . echo ran", 125, "directory"),
        ("record --force -o /dev/null echo ran", 125, "not a regular file"),
        ("record no-such-command", 127, "command not found"),
        ("record absent.py", 127, "absent.py"),
        ("record /etc/passwd", 126, "Permission denied"),
    ],
)
def test_a_wrong_call(tmp_path, arguments, status, saying):
    if arguments.startswith(("report", "export")):
        plait("record", "-q", sys.executable, "-c", "def spin():\n for i in range(2000000): pass\nspin()")
    before = os.listdir(tmp_path)

    refused(*arguments.split(), status=status, saying=saying)
    assert os.listdir(tmp_path) == before


def test_without_a_result():
    refused("report", status=1, saying="no .plait file")


def test_an_existing_result_is_replaced_only_by_force_and_by_a_program_that_starts(result, tmp_path):
    before, files = result.path.read_bytes(), os.listdir(tmp_path)

    refused("record", "-o", result.path, "echo", "ran", status=125, saying="--force")
    refused("record", "--force", "-o", result.path, "no-such-command", status=127, saying="not found")
    refused("report", result.path, "-o", result.path, status=1, saying="plait result")
    assert result.path.read_bytes() == before
    plait("record", "--force", "-o", result.path, "true")
    assert result.text("summary").startswith("true\n") and sorted(os.listdir(tmp_path)) == sorted(files)


def test_foreign_and_newer_files(result, tmp_path):
    Path("text.plait").write_text("hello " * 100)
    Path("empty.plait").touch()
    with sqlite3.connect("other.plait") as other:
        other.execute("CREATE TABLE meta (key, value)")
    with sqlite3.connect(result.path) as newer:
        newer.execute("PRAGMA user_version = 2")

    refused("report", "text.plait", status=1, saying="not a plait result")
    refused("report", "other.plait", status=1, saying="not a plait result")
    refused("report", "empty.plait", status=1, saying="empty")
    Path("folder").mkdir()
    refused("report", "folder", status=1, saying="directory")
    refused("report", result.path, status=1, saying="newer format 2")


def test_a_file_cut_anywhere_is_called_truncated(result):
    whole = result.path.read_bytes()
    for size in [10, 100, 2048, 4096, len(whole) // 2, len(whole) - 2048, len(whole) - 1]:
        Path("cut.plait").write_bytes(whole[:size])
        refused("report", "cut.plait", status=1, saying="truncated")


def test_damaged_bytes_never_crash_a_reader(result):
    whole, choose = result.path.read_bytes(), random.Random(0)
    used = [place for place, byte in enumerate(whole) if byte and place > 100]
    for _ in range(60):
        damaged = bytearray(whole)
        for place in choose.sample(used, 3):
            damaged[place] = choose.randrange(256)
        Path("damaged.plait").write_bytes(damaged)
        view = choose.choice(["summary", "top-down", "stacks", "timeline"])
        assert plait("report", view, "damaged.plait", status=None).returncode in (0, 1)


def limited_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_disk_that_is_full_from_the_start(tmp_path):
    refused(
        "record",
        "-o",
        "r.plait",
        "echo",
        "ran",
        status=125,
        saying="cannot write r.plait",
        preexec_fn=limited_to(4096),
    )
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(("job", "status"), [({}, 125), ({"RANK": "1", "WORLD_SIZE": "2"}, 0)])
def test_a_disk_that_fills_up_leaves_the_program_unharmed_and_the_start_readable(script, job, status):
    program = script("""
        import os, time, work
        work.spin(0.2)
        time.sleep(1.5)
        with open("big.py", "w") as file:
            file.write("import work; work.spin(0.3)  # " + os.urandom(1 << 20).hex())
        import big
        print("finished")
    """)
    lift = f"ulimit -f unlimited; exec {sys.executable} {program}"
    done = subprocess.run(
        [PLAIT, "record", "-o", "rank1.plait", "sh", "-c", lift],
        env={**os.environ, **job},
        preexec_fn=limited_to(900 << 10),
        capture_output=True,
        text=True,
    )
    result = Recording("rank1.plait")

    assert (done.returncode, done.stdout) == (status, "finished\n")
    assert re.fullmatch(
        r"plait: rank1.plait is incomplete: .*; the program ended with status 0\n", done.stderr
    )
    assert result.totals["complete"] is False and result.cpu("function=spin") > 0.15


def test_a_reader_that_holds_the_file_costs_no_samples(script):
    program = script("""
        import sqlite3, work
        reader = sqlite3.connect("r.plait", isolation_level=None)
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM meta").fetchall()
        work.spin(1.5)
    """)
    plait("record", "-q", "-o", "r.plait", sys.executable, program)

    assert Recording("r.plait").cpu("function=spin") == pytest.approx(1.5, abs=0.05)
