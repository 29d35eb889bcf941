"""`repair_wheel.py WHEEL FOLDER` puts the libraries that plait needs into its wheel, and tags it.

auditwheel would put a Python script in front of the executable, through which the profiled program would
inherit Python's ignored signals.
"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

OF_GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread))\.so")


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_by(executable: Path) -> dict[str, Path]:
    found = re.findall(r"(\S+) => (\S+)", output("ldd", executable))
    return {name: Path(path) for name, path in found if not OF_GLIBC.match(name)}


def copy_licence(library: Path, folder: Path) -> None:
    real = library.resolve()
    package = output("dpkg-query", "--search", f"*/{real.parent.name}/{real.name}").partition(":")[0]
    shutil.copy(f"/usr/share/doc/{package}/copyright", folder / package)


def newest_glibc(root: Path) -> int:
    """Of all that the wheel's files ask for."""
    files = [path for path in root.rglob("*") if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]
    needs = "".join(output("readelf", "-V", path).partition("Version needs")[2] for path in files)
    return max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", needs))


def repair(root: Path) -> None:
    (executable,), (information,) = root.glob("*.data/scripts/plait"), root.glob("*.dist-info")
    libraries, licences = executable.parents[1] / "data/lib/plait/bundled", information / "licenses"
    libraries.mkdir()
    licences.mkdir(exist_ok=True)
    for name, path in needed_by(executable).items():
        shutil.copy(path, libraries / name)
        copy_licence(path, licences)
    # Unlike a RUNPATH, an RPATH also serves the libraries' own needs.
    output("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib/plait/bundled", executable)
    tags = information / "WHEEL"
    tags.write_text(tags.read_text().replace("-linux_", f"-manylinux_2_{newest_glibc(root)}_"))


def main(wheel: str, destination: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        output(sys.executable, "-m", "wheel", "unpack", "--dest", folder, wheel)
        (root,) = Path(folder).iterdir()
        repair(root)
        print(output(sys.executable, "-m", "wheel", "pack", "--dest-dir", destination, root), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
