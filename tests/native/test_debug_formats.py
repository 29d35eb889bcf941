"""Debug information that is compressed, split off, or on a debuginfod server."""

import http.server
import lzma
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import pytest
from support.plait import PLAIT, PROGRAMS, Recording, lacking, names, plait, wait_until

BURN = "import work; work.load('./libburn.so').burn(work.seconds(0.15))"
WITH_DWARF = ["burn", "hidden", "spin", "count_to"]


def run(*command, **keywords):
    if not shutil.which(command[0]):
        lacking(command[0])
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **keywords).stdout


def hottest_native_frames(result):
    frames = result.stacks("function=burn")[0]
    return frames[names(frames).index("burn") :]


def check_dwarf_was_read(result):
    frames = hottest_native_frames(result)
    text = (PROGRAMS / "spin.h").read_text().splitlines()[frames[-1]["line"] - 1]
    assert names(frames) == WITH_DWARF and "the hot line" in text
    assert Path(frames[1]["file"]).resolve() == (PROGRAMS / "burn.c").resolve()
    assert result.warnings == []


def check_refused(result, reason, expected_names):
    ((code, message),) = result.warnings
    assert code == "debug_info_unreadable" and "libburn.so" in message and reason in message
    assert [re.sub(r"0x\w+", "0x", name) for name in names(hottest_native_frames(result))] == expected_names


def overwrite_section(path, name, offset, new_bytes):
    start = re.search(rf"\] {re.escape(name)} +\w+ +\w+ (\w+)", run("readelf", "-SW", path))[1]
    with open(path, "r+b") as file:
        file.seek(int(start, 16) + offset)
        file.write(new_bytes)


@pytest.mark.parametrize("compression", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_dwarf_is_read(record, build, compression):
    run("objcopy", f"--compress-debug-sections={compression}", build.library("burn.c"), "libburn.so")

    check_dwarf_was_read(record(BURN))


@pytest.mark.parametrize("compression", ["zlib-gnu", "zstd"])
def test_a_debug_file_may_be_compressed(record, build, compression):
    original = build.library("burn.c")
    run("objcopy", "--only-keep-debug", f"--compress-debug-sections={compression}", original, "burn.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=burn.debug", original, "libburn.so")

    check_dwarf_was_read(record(BURN))


@pytest.mark.parametrize(
    "compression, section, offset, new_bytes, reason",
    [
        ("zstd", ".debug_info", 8, struct.pack("=Q", 1 << 40), "would expand"),
        ("zstd", ".debug_info", 8, struct.pack("=Q", 2**64 - 1), "would expand"),
        ("zlib-gnu", ".zdebug_info", 4, struct.pack(">Q", 1 << 40), "would expand"),
        ("zstd", ".debug_info", 24, b"not zstd", ".debug_info is damaged"),
        ("zlib", ".debug_info", 24, b"not zlib", ".debug_info is damaged"),
    ],
    ids=["huge zstd", "overflow", "huge zdebug", "damaged zstd", "damaged zlib"],
)
def test_a_bad_section_leaves_the_symbols(record, build, compression, section, offset, new_bytes, reason):
    run("objcopy", f"--compress-debug-sections={compression}", build.library("burn.c"), "libburn.so")
    overwrite_section("libburn.so", section, offset, new_bytes)

    check_refused(record(BURN), reason, ["burn", "hidden"])


def compile_with_split_dwarf(*flags):
    options = ["-O2", "-g", "-gsplit-dwarf", "-fPIC", "-fno-optimize-sibling-calls", *flags]
    run("cc", *options, "-c", PROGRAMS / "burn.c", "-o", "burn.o")
    run("cc", "-shared", "burn.o", "-o", "libburn.so")


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_split_dwarf_is_read(record, version):
    compile_with_split_dwarf(version)

    check_dwarf_was_read(record(BURN))


def test_a_pipe_in_place_of_split_dwarf_is_not_opened(record):
    compile_with_split_dwarf()
    os.remove("burn.dwo")
    os.mkfifo("burn.dwo")

    check_refused(record(BURN), "burn.dwo is no ELF file", ["burn", "hidden"])


def strip_and_embed(original, contents):
    Path("embedded.xz").write_bytes(contents)
    run("objcopy", "--strip-all", "--add-section=.gnu_debugdata=embedded.xz", original, "libburn.so")


@pytest.fixture
def compressed_symbols(build):
    run("objcopy", "--only-keep-debug", build.library("burn.c"), "symbols")
    run("strip", "--strip-debug", "symbols")
    return lzma.compress(Path("symbols").read_bytes())


def test_symbols_in_gnu_debugdata_are_read(record, build, compressed_symbols):
    strip_and_embed(build.library("burn.c"), compressed_symbols)
    result = record(BURN)

    assert names(hottest_native_frames(result)) == ["burn", "hidden"] and result.warnings == []


@pytest.mark.parametrize("reason", ["is damaged", "would expand"])
def test_bad_gnu_debugdata_is_refused(record, build, compressed_symbols, reason):
    is_cut = reason == "is damaged"
    contents = compressed_symbols[:-100] if is_cut else lzma.compress(bytes(20 << 20), preset=0)
    strip_and_embed(build.library("burn.c"), contents)

    check_refused(record(BURN), reason, ["burn", "[0x under burn]"])


def asking(port):
    """The environment of a plait that asks the server on that port of the loopback address."""
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("DEBUGINFOD_")},
        "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
        "DEBUGINFOD_CACHE_PATH": str(Path("cache").resolve()),
        "DEBUGINFOD_TIMEOUT": "3600",
        "no_proxy": "127.0.0.1",
    }


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1]


def is_served(port, path):
    directly = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        directly.open(f"http://127.0.0.1:{port}/buildid/{build_id(path)}/debuginfo").close()
    except OSError:
        return False
    return True


@pytest.fixture
def stripped_library(build):
    if not shutil.which("debuginfod"):
        lacking("debuginfod")
    run("objcopy", "--strip-all", build.library("burn.c"), "libburn.so")


@pytest.fixture
def server_port(build, stripped_library, tmp_path):
    """A debuginfod with the library's debug file, of which dwz has split a part off, as distributions do."""
    folder = tmp_path / "server"
    (folder / "files").mkdir(parents=True)
    for name in ("burn.debug", "twin.debug"):
        run("objcopy", "--only-keep-debug", build.library("burn.c"), folder / "files" / name)
    run(
        "dwz",
        "-m",
        "shared.debug",
        "-M",
        "/nowhere/shared.debug",
        "burn.debug",
        "twin.debug",
        cwd=folder / "files",
    )
    environment = {**os.environ, "LD_PRELOAD": str(build.library("loopback_only.c"))}
    command = ["debuginfod", "--database=index.sqlite", "--concurrency=1", "--scan-file-dir", "files"]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            wait_until(lambda: (folder / "port").exists() or server.poll() is not None)
            port = int((folder / "port").read_text())
            wait_until(lambda: all(is_served(port, path) for path in (folder / "files").iterdir()))
            yield port
        finally:
            server.kill()


def test_a_stripped_library_gets_its_names_from_debuginfod(record, server_port):
    result = record(
        """
        import pathlib, sys, work
        burn = work.load("./libburn.so").burn
        burn(work.seconds(0.15))
        while not pathlib.Path("cache", sys.argv[1], "debuginfo").exists():
            burn(work.seconds(0.05))
        """,
        build_id("server/files/shared.debug"),
        env=asking(server_port),
    )

    check_dwarf_was_read(result)
    assert not [frames for frames in result.stacks("function=burn") if "under burn" in str(names(frames))]


def test_a_server_that_refuses_gets_one_warning(record, stripped_library):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        result = record(BURN, env=asking(not_listening.getsockname()[1]))
    ((code, message),) = result.warnings

    assert code == "debuginfod_failed" and "Connection refused" in message
    assert names(hottest_native_frames(result))[-1].endswith(" under burn]")


@pytest.mark.parametrize(
    "status, reason", [(404, None), (500, "HTTP status 500"), (403, "HTTP status 403"), (None, "nothing")]
)
def test_a_server_that_fails_gets_a_warning_in_each_run(record, stripped_library, status, reason):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if status:
                self.send_error(status)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            results = [record(BURN, env=asking(server.server_port)) for _ in range(2)]
        finally:
            server.shutdown()

    for result in results:
        found = [(code, reason in message) for code, message in result.warnings]
        assert found == ([("debuginfod_failed", True)] if reason else [])


def test_a_server_that_never_answers_holds_up_neither_the_names_nor_the_end(script, stripped_library):
    program = script(f"""
        import subprocess, work
        report = ["{PLAIT}", "report", "hotspots", "run.plait", "--format=csv"]
        while b" under burn]" not in subprocess.run(report, capture_output=True).stdout:
            work.load("./libburn.so").burn(work.seconds(0.3))
    """)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        command = ["record", "--no-children", "-o", "run.plait", sys.executable, program]
        done = plait(*command, env=asking(silent.getsockname()[1]))

    assert "waiting up to 10 s for debug files" in done.stderr
    assert [code for code, _ in Recording(Path("run.plait")).warnings] == ["debuginfod_unfinished"]


def test_the_client_library_is_not_loaded_without_a_server(record, stripped_library, monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "files")
    loaded = record(BURN).done.stderr

    assert "libdw.so" in loaded and "libdebuginfod" not in loaded and "libcurl" not in loaded
