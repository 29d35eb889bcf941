import os
import shutil
import signal
import subprocess
import sys
import textwrap

import pytest
from support import interpreters, native
from support.plait import PACKAGE, PROGRAMS, Recording, plait
from support.tasks import answering_requests

# A shell's background job ignores the terminal's signals, and nohup its hangup. The tests' programs would
# inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# The readline module, which pytest imports, sets this where os.environ does not see it.
os.unsetenv("COLUMNS")
# Some distributions set this, and plait would ask their servers. Fixtures of every scope record programs.
os.environ.pop("DEBUGINFOD_URLS", None)


def pytest_addoption(parser):
    parser.addoption("--short", action="store_true", help="give the heavy tests less input")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "COLUMNS",
        "NO_COLOR",
        "RANK",
        "LD_PRELOAD",
        "PYTHONPATH",
        "NVTX_DISABLE",
        "NVTX_INJECTION64_PATH",
    ):
        monkeypatch.delenv(name, raising=False)
    os.unsetenv("COLUMNS")  # readline, which pytest may load, sets it behind the back of os.environ


@pytest.fixture
def script(tmp_path):
    """Writes a Python program, beside tests/programs/work.py, and returns its path."""
    shutil.copy(PROGRAMS / "work.py", tmp_path)

    def write(source, name="program.py"):
        path = tmp_path / name
        path.write_text(textwrap.dedent(source), encoding="utf-8")
        return path

    return write


@pytest.fixture
def record(script, tmp_path):
    """Records a Python program given as text, or a command given as a list."""

    def run(program, *arguments, python=sys.executable, options=(), status=0, **keywords):
        command = [python, script(program)] if isinstance(program, str) else program
        path = tmp_path / f"result-{len(list(tmp_path.glob('result-*.plait')))}.plait"
        done = plait(
            "record", "-q", "-o", path, *options, "--", *command, *arguments, status=status, **keywords
        )
        return Recording(path, done)

    return run


@pytest.fixture
def looks(tmp_path):
    """Lets programs import tests/programs/looks.py, and answers them."""
    shutil.copy(PROGRAMS / "looks.py", tmp_path)
    with answering_requests(tmp_path):
        yield


@pytest.fixture(params=interpreters.VERSIONS)
def python(request):
    """Each supported CPython in turn."""
    return interpreters.find(request.param)


@pytest.fixture
def libraries_python():
    """A CPython that has Polars, gevent and the other packages of requirements-libraries.txt."""
    return interpreters.with_libraries()


@pytest.fixture(scope="module")
def numpy_in_page_cache():
    """A program that pages NumPy in from a slow disk rightly gets the warning `unexplained_time`."""
    program = "import numpy, nvtx; matrix = numpy.ones((300, 300)); matrix @ matrix"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return native.Builder(tmp_path_factory.mktemp("native"))


@pytest.fixture
def package(in_empty_folder, monkeypatch):
    """Lets programs import plait."""
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))


@pytest.fixture(params=interpreters.WITH_PACKAGE)
def package_python(request, package):
    """Each CPython that the package supports, in turn."""
    return interpreters.find(request.param)
