"""`make test-install`: the wheel, made from the sdist, in a Debian that has nothing but Python."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.plait import PROGRAMS, ROOT

INSIDE = """
set -e
cd /tmp
python3 -m venv venv
venv/bin/pip install --quiet --no-index *.whl
. venv/bin/activate
plait record -q -a all -o r.plait two_phases.py 1
plait report hotspots --limit 1
plait view --no-browser >address 2>&1 &
trap 'kill $!' EXIT
until grep -q http address; do sleep 0.1; done
python -c 'import re, urllib.request as r
opener = r.build_opener(r.HTTPCookieProcessor, r.ProxyHandler({}))
print(opener.open(re.search("http\\\\S+", open("address").read())[0]).read()[:15])'
"""


@pytest.mark.timeout(1200)
def test_the_wheel_records_reports_and_serves():
    if os.getuid():
        pytest.skip("debootstrap and chroot need root")
    (wheel,) = ROOT.glob("dist/*manylinux*.whl")
    release = re.search(r"VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text())[1]
    subprocess.run(
        ["debootstrap", "--variant=minbase", "--include=python3-venv", release, "root"], check=True
    )
    for file in wheel, PROGRAMS / "two_phases.py", PROGRAMS / "work.py":
        shutil.copy(file, "root/tmp")
    enter = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--root=root", "--mount-proc"]
    printed = subprocess.check_output(
        [*enter, "/bin/sh", "-c", INSIDE], env={"PATH": "/usr/bin:/bin"}, text=True
    )

    assert not list(Path("root/usr/lib").glob("*/libdw*"))
    assert re.search(r"spin +work.py", printed) and "<!doctype html>" in printed.lower()
