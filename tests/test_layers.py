"""The check of includes that `make lint` runs."""

import subprocess
import sys

import pytest
from support.plait import ROOT


@pytest.mark.parametrize(
    ("folder", "header", "is_allowed"),
    [
        ("record", "store/file/model.h", True),
        ("store", "record/core/process.h", False),
        ("store", "store/../record/core/process.h", False),
        ("target", "common/base/hash.h", True),
        ("target", "store/file/model.h", False),
        ("cli", "target/agent/core/agent.h", False),
        ("utilities", "common/base/hash.h", False),
    ],
)
def test_a_folder_includes_only_the_layers_before_it(tmp_path, folder, header, is_allowed):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "trial.c").write_text(f'#include <stdio.h>\n#include "{header}"\n')

    check = [sys.executable, ROOT / "tools/check_includes.py", tmp_path]
    done = subprocess.run(check, capture_output=True, text=True)

    assert (done.returncode, "trial.c" in done.stderr) == ((0, False) if is_allowed else (1, True))
