"""`make test-wheel`: the wheel in dist/, installed into a venv outside the checkout."""

import re
import sys
from pathlib import Path

import pytest
from support.plait import ROOT, Recording
from test_install import check_installation, run

OF_GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread))\.so")


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    (wheel,) = ROOT.glob("dist/*manylinux*.whl")
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-index", wheel)
    return folder


def test_it_records_and_reports(venv, script):
    check_installation(venv, script)


def test_it_takes_only_glibc_from_the_system(venv):
    binaries = [
        venv / "bin/plait",
        *venv.glob("lib/plait/*.so"),
        *venv.glob("lib/*/site-packages/plait/*.so"),
    ]
    libraries = dict(re.findall(r"(\S+) => (\S+)", run("ldd", *binaries)))
    folders = {Path(path).resolve().parent for name, path in libraries.items() if not OF_GLIBC.match(name)}

    assert folders == {(venv / "lib/plait/bundled").resolve()}


def test_it_has_every_file_of_the_package(venv):
    def files_of(package):
        return {path.relative_to(package) for path in package.rglob("*.py*") if path.suffix != ".pyc"}

    (installed,) = venv.glob("lib/*/site-packages/plait")

    assert files_of(installed) == files_of(ROOT / "python/plait")
    assert (installed / "py.typed").exists()


def test_its_package_and_its_agent_record_ranges_and_memory(venv, script):
    program = script("""
        import work
        from plait import nvtx
        def allocate(): return bytearray(50_000_000)
        with nvtx.annotate("step"):
            kept = allocate()
            work.spin(0.2)
    """)
    run(venv / "bin/plait", "record", "-q", "-a", "all", "-o", "all.plait", venv / "bin/python", program)
    result = Recording(Path("all.plait"))

    assert result.ranges()["step"]["count"] == 1
    assert result.rows("memory")[0]["function"] == "allocate"


def test_its_executable_holds_the_viewer(venv, script):
    program = script("import work; work.spin(0.1)")
    run(venv / "bin/plait", "record", "-q", "-o", "spin.plait", venv / "bin/python", program)
    run(venv / "bin/plait", "export", "spin.plait", "--format", "html", "-o", "spin.html")

    assert Path("spin.html").read_text().lower().startswith("<!doctype html>")
