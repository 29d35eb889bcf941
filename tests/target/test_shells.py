"""Completion in real shells, and the man page in a real formatter."""

import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest
from support.attaching import started
from support.plait import PLAIT, lacking, plait

# What is typed before Tab, and the line after it.
COMPLETIONS = {
    "plait rep": "plait report",
    "plait report hots": "plait report hotspots",
    "plait report hotspots ru": "plait report hotspots run.plait",
    "plait report --no-in": "plait report --no-inline",
    "plait report --frames user-": "plait report --frames user-plus-one",
    "plait report --frames=py": "plait report --frames=python",
    "plait report --limit 3 --group-by thread,mod": "plait report --limit 3 --group-by thread,module",
    "plait report --filter pack": "plait report --filter package=",
    "plait report --filter dur": "plait report --filter during=",
    "plait export --format spe": "plait export --format speedscope",
    "plait dump --format cs": "plait dump --format cs",
    "plait diff run.plait two": r"plait diff run.plait two\ words.plait",
    "plait -collect thr": "plait -collect threading",
    "plait control sn": "plait control snapshot",
    "plait record -a mem": "plait record -a memory",
    "plait record --search-dir fo": "plait record --search-dir folder/",
    "plait record --output=run.t": "plait record --output=run.txt",
    "plait record python run.t": "plait record python run.txt",
    "plait record python --qui": "plait record python --qui",
    "plait -collect hotspots -result-d": "plait -collect hotspots -result-dir",
}
# Each makes Ctrl-T add the line to a file and clear it.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        """eval "$(plait completion bash)"; """
        """bind -x '"\\C-t": echo "$READLINE_LINE" >>lines; READLINE_LINE='""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        """autoload compinit; compinit -D -u; eval "$(plait completion zsh)"; """
        """keep() { print -r -- $BUFFER >>lines; BUFFER= }; zle -N keep; bindkey ^T keep""",
    ),
    "fish": (
        ["fish", "--no-config", "-i"],
        """plait completion fish | source; bind \\ct 'commandline >>lines; commandline ""'""",
    ),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, tmp_path):
    command, setup = SHELLS[shell]
    shutil.which(shell) or lacking(shell)
    os.mkdir("folder")
    for name in ("run.plait", "run.txt", "two words.plait", "lines"):
        Path(name).touch()
    ours, its = pty.openpty()
    environment = {"PATH": f"{PLAIT.parent}:{os.environ['PATH']}", "TERM": "xterm", "HOME": str(tmp_path)}

    def type_in(text):
        before = Path("lines").read_text()
        os.write(ours, text.encode())
        while Path("lines").read_text().count("\n") == before.count("\n"):
            if select.select([ours], [], [], 0.01)[0]:
                os.read(ours, 1 << 16)
        return Path("lines").read_text().splitlines()[-1].strip()

    with started(["setsid", "--ctty", *command], stdin=its, stdout=its, stderr=its, env=environment):
        type_in(f"{setup}; echo ready >>lines\r")
        assert {typed: type_in(f"{typed}\t\x14") for typed in COMPLETIONS} == COMPLETIONS
    os.close(ours), os.close(its)


def commands():
    return re.findall(r"^  (\w+)  ", plait("--help").stdout, re.MULTILINE)


def test_the_man_page_has_every_option():
    shutil.which("mandoc") or lacking("mandoc")
    page = plait("man").stdout
    done = subprocess.run(
        ["mandoc", "-Tascii", "-Owidth=1000", "-Werror"], input=page, capture_output=True, text=True
    )
    sections = dict(
        re.findall(r"^   (\w+)\n((?:(?:     .*)?\n)+)", re.sub(".\b", "", done.stdout), re.MULTILINE)
    )

    assert done.stderr == "" and list(sections) == commands() and len(sections) > 10
    for name, text in sections.items():
        options = set(re.findall(r"--[a-z-]+", plait(name, "--help").stdout)) - {"--help"}
        assert options <= set(re.findall(r"--[a-z-]+", text))
    assert "speedscope" in sections["export"] and "bottom-up" in sections["report"]


def test_an_unknown_shell():
    assert "unknown shell 'csh'" in plait("completion", "csh", status=2).stderr
