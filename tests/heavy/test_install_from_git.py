"""`make test-install`: pip builds plait from a repository, which is then removed."""

import shutil
import sys

from support.plait import ROOT
from test_install import check_installation, run


def test_pip_install_from_git(script, tmp_path):
    shutil.copytree(
        ROOT, "source", ignore=shutil.ignore_patterns("build", "node_modules", ".git", ".*_cache")
    )
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All"],
    ):
        run("git", "-C", "source", *step)
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--quiet", f"git+file://{tmp_path}/source")
    shutil.rmtree("source")

    check_installation(tmp_path / "venv", script)
