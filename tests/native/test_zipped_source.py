"""Source files in zip archives."""

import io
import os
import shutil
import struct
import sys
import zipapp
import zipfile
from pathlib import Path

import pytest
from support import interpreters
from support.plait import PROGRAMS, Recording, plait

KERNEL = "import work\n\ndef crunch():\n    work.spin(0.2)  # café\n"
IMPORT = "import sys; sys.path.insert(0, 'library.zip'); from package import kernel\n"


def archive(kernel=KERNEL, method=zipfile.ZIP_DEFLATED, others=()):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as out:
        out.writestr("package/__init__.py", "")
        out.writestr("package/kernel.py", kernel)
        for name in others:
            out.writestr(name, "", zipfile.ZIP_STORED)
    return packed.getvalue()


def text_of(result, file):
    return [row["text"] for row in result.rows("source", "--file", file)]


def test_a_zipapp_runs_as_a_script_does_and_has_its_text(tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    shutil.copy(PROGRAMS / "work.py", "app")
    Path("app/kernel.py").write_text(KERNEL, encoding="utf-8")
    Path("app/__main__.py").write_text("import sys, kernel\nkernel.crunch()\nprint(sys.argv[1:])\n")
    zipapp.create_archive("app", "app.pyz", compressed=True)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")

    done = plait("record", "-q", "app.pyz", "--fast")

    assert done.stdout == "['--fast']\n"
    assert text_of(Recording("app-1.plait"), "app.pyz/kernel.py") == KERNEL.splitlines()
    assert "No such file" in plait("record", "missing.pyz", status=None).stderr


@pytest.mark.parametrize(
    "version, packed",
    [
        pytest.param("3.8", archive(method=zipfile.ZIP_STORED), id="stored"),
        pytest.param("3.12", b"#!/usr/bin/env python3\n" + archive(), id="after-a-header"),
        pytest.param(
            "3.14",
            archive(KERNEL.replace("\n", "\r\n").encode("utf-8-sig")),
            id="from-windows",
        ),
    ],
)
def test_a_zip_on_a_relative_path_has_its_text_and_module_names(record, version, packed):
    Path("library.zip").write_bytes(packed)

    result = record(IMPORT + "kernel.crunch()", python=interpreters.find(version))

    assert text_of(result, "package/kernel.py") == KERNEL.splitlines()
    frames = result.stacks("function=crunch")[0]
    assert [frame["module"] for frame in frames if frame["function"] == "crunch"] == ["package.kernel"]


def claiming_a_billion_members():
    packed = archive()
    end = packed.rindex(b"PK\5\6")
    size, offset = struct.unpack_from("<II", packed, end + 12)
    record = struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, 45, 45, 0, 0, 10**9, 10**9, size, offset)
    return packed[:end] + record + struct.pack("<4sIQI", b"PK\6\7", 0, end, 1) + packed[end:]


DAMAGED = {
    "cut": lambda: archive()[:-30],
    "wrong-checksum": lambda: archive(method=zipfile.ZIP_STORED).replace(b"crunch", b"crumch"),
    "broken-list": lambda: b"PK\1\0".join(archive(others=["last"]).rsplit(b"PK\1\2", 1)),
    "huge-member": lambda: archive(KERNEL + "#" * (17 << 20)),
    "huge-list": claiming_a_billion_members,
    "unknown-method": lambda: archive(method=zipfile.ZIP_BZIP2),
}


def test_a_damaged_or_huge_archive_gives_lines_without_text(record):
    for name, make in {**DAMAGED, "whole": archive}.items():
        Path(f"{name}.zip").write_bytes(make())
    os.mkfifo("pipe.zip")
    refused = [*DAMAGED, "pipe"]

    # Python would not import these, so the program only says that its code is from them.
    result = record(f"""
        import os
        for name in {[*refused, "whole"]}:
            exec(compile({KERNEL!r}, os.path.abspath(name + ".zip/package/kernel.py"), "exec"))
            crunch()
    """)

    assert text_of(result, "whole.zip/package/kernel.py") == KERNEL.splitlines()
    for name in refused:
        rows = result.rows("source", "--file", f"{name}.zip/package/kernel.py")
        assert 4 in [row["line"] for row in rows] and not any(row["text"] for row in rows), name
