"""`make test-install`: plait in a Debian that has next to nothing."""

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


ENTER = """
mount --bind root root
for folder in dev sys; do mount --rbind /$folder root/$folder; done
mount -t proc proc root/proc
cd root
pivot_root . mnt
umount --lazy /mnt
exec sh -c "$0"
"""
# How this machine reaches Debian's packages, PyPI and npm.
NETWORK = ["/etc/hosts", "/etc/resolv.conf", "/etc/pip.conf", "/usr/local/share/ca-certificates"]

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="debootstrap and chroot need root")


def install_debian(packages):
    release = re.search(r"VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text())[1]
    subprocess.run(["debootstrap", "--variant=minbase", f"--include={packages}", release, "root"], check=True)


def run_inside(script, **environment):
    done = subprocess.run(
        ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER, script],
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", **environment},
        stdout=subprocess.PIPE,
        text=True,
    )
    print(done.stdout)
    assert done.returncode == 0
    return done.stdout


@pytest.mark.timeout(1200)
def test_with_only_python_the_wheel_records_reports_and_serves():
    (wheel,) = ROOT.glob("dist/*manylinux*.whl")
    install_debian("python3-venv")
    for file in wheel, PROGRAMS / "two_phases.py", PROGRAMS / "work.py":
        shutil.copy(file, "root/tmp")
    printed = run_inside(INSIDE)

    assert not list(Path("root/usr/lib").glob("*/libdw*"))
    assert re.search(r"spin +work.py", printed) and "<!doctype html>" in printed.lower()


@pytest.mark.timeout(3600)
def test_with_only_git_and_make_the_demo_and_the_tests_run():
    install_debian("git,make")
    subprocess.run(
        ["cp", "-RL", "--parents", "--remove-destination", *filter(os.path.exists, NETWORK), "root"],
        check=True,
    )
    subprocess.run(["git", "clone", "--quiet", "--bare", ROOT, "root/tmp/plait.git"], check=True)
    printed = run_inside(
        "cd && git clone -q /tmp/plait.git && cd plait && make demo && make test",
        NODE_EXTRA_CA_CERTS="/etc/ssl/certs/ca-certificates.crt",
    )

    assert "rolling_model.py" in printed and re.search(r"\d{3} passed", printed)
