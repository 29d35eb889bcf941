"""plait installed as users install it, into a new venv outside the checkout."""

import json
import os
import subprocess
import sys

from support.plait import ROOT


def run(*command, **keywords):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **keywords).stdout


def check_installation(venv, script):
    program = script("import os, work; work.spin(0.2); print(os.environ.get('LC_CTYPE'))")
    environment = {"PATH": f"{venv}/bin:/usr/bin:/bin"}
    for plait in (["plait"], ["python", "-m", "plait"]):
        run(*plait, "record", "-q", program, env=environment)
        report = json.loads(run(*plait, "report", "hotspots", "--format", "json", env=environment))
        assert report["rows"][0]["function"] == "spin"
        state = ["sh", "-c", "grep SigIgn /proc/self/status; env"]
        assert run(*plait, "record", "-q", *state, env=environment) == run(*state, env=environment)
    installed = {path.name for folder in ("lib/plait", "share") for path in (venv / folder).rglob("*")}
    assert {"libplait-jit.so", "plait.1", "plait", "_plait", "plait.fish"} <= installed
    version = run("python", "-c", "import plait; print(plait.__version__)", env=environment)
    assert run("plait", "--version", env=environment) == f"plait {version}"


def test_a_wheel(script, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", "dist", ROOT)
    (wheel,) = (tmp_path / "dist").iterdir()
    run(sys.executable, "-m", "venv", "new venv")
    run("new venv/bin/python", "-m", "pip", "install", "--quiet", wheel)

    assert f"-cp3{sys.version_info.minor}-" in wheel.name and os.uname().machine in wheel.name
    check_installation(tmp_path / "new venv", script)
