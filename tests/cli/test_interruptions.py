"""However an export, a merge or a query ends, it leaves a whole file or none."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.plait import PLAIT, ROOT, Recording, plait

RESULT = ROOT / "tests/formats/1.plait"
COMMANDS = {
    "export": ["export", RESULT, "--format=chrome"],
    "sqlite": ["export", RESULT, "--format=sqlite"],
    "merge": ["merge", "-q", "--force", RESULT],
    "query": ["query", RESULT, "select * from samples"],
}


@pytest.fixture(params=["local", "like NFS"])
def run(request, build, tmp_path):
    library = build.library("interrupt.c", "-U_FORTIFY_SOURCE")
    Path("out").mkdir()
    variables = {**os.environ, "LD_PRELOAD": str(library), "TMPDIR": str(tmp_path / "out")}
    if request.param == "like NFS":
        variables["LIKE_NFS"] = "1"
    return lambda words, **more: (
        subprocess.run([PLAIT, *words, "-o", "out/file"], env=variables | more).returncode
    )


def test_a_signal_leaves_only_the_old_file(run):
    for name, words in COMMANDS.items():
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGKILL:
            Path("out/file").write_text("old")
            assert run(words, SIGNAL=str(int(number))) == -number, name
            assert os.listdir("out") == ["file"] and Path("out/file").read_text() == "old", name


@pytest.mark.parametrize("exists", [False, True])
def test_without_one_the_file_is_whole(run, exists):
    if exists:
        Path("out/file").touch(0o600)
    assert run(COMMANDS["export"]) == 0
    assert Path("out/file").read_text() == plait(*COMMANDS["export"]).stdout
    assert not exists or Path("out/file").stat().st_mode & 0o777 == 0o600

    assert run(COMMANDS["merge"]) == 0
    assert Recording("out/file").totals["cpu_s"] == Recording(RESULT).totals["cpu_s"]
    assert os.listdir("out") == ["file"]
