"""Records a block of the running program.

It starts `plait record` (the recorder) as another process, and loads the agent, plait's sampling library,
into this one. The recorder's stdout gives the arguments for starting the agent, and later the result's path.
On its stdin, "1" says that the agent has started, and "0" ends the recording.
"""

from __future__ import annotations

import ctypes
import os
import subprocess
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from plait.__main__ import find_executable
from plait._arguments import as_arguments


def _start_agent(path: bytes, entry: bytes, version: bytes) -> bytes | None:
    """Loads and starts the agent. Returns None, or the reason why it could not start.

    PyDLL keeps the GIL during the call, which the agent needs to hook Python's allocators.
    """
    try:
        start = getattr(ctypes.PyDLL(None), "plait_late_start", None) or (
            ctypes.PyDLL(os.fsdecode(path), os.RTLD_LAZY).plait_late_start
        )
    except OSError as error:
        return os.fsencode(str(error))
    start.argtypes, start.restype = [ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int], ctypes.c_char_p
    inject_from_inside = 1  # as in src/common/wire/inject_start.h
    refusal: bytes | None = start(entry, version, inject_from_inside)
    return refusal


def _warn_of_refusal(reason: str) -> None:
    warnings.warn(f"plait does not record this block: {reason}", RuntimeWarning, stacklevel=3)


class Recording:
    """What `plait.record()` gives. After the block, `path` is the result; it stays None if there is none."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.path: Path | None = None
        self._arguments = arguments
        self._recorder: subprocess.Popen[bytes] | None = None
        self._pid = 0

    @property
    def is_under_way(self) -> bool:
        return self._recorder is not None

    def __enter__(self) -> Recording:
        if self._recorder:
            raise RuntimeError("plait: this recording is under way already")
        self.path, self._pid = None, os.getpid()
        try:
            recorder = subprocess.Popen(
                [find_executable(), "record", f"--pid={self._pid}", "--from-inside", *self._arguments],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            _warn_of_refusal(str(error))
            return self
        assert recorder.stdin and recorder.stdout
        try:
            recorder.wait()  # the recorder forks and its parent exits, so it is no child of ours
            offer = b""
            while offer.count(b"\0") < 3 and (more := recorder.stdout.read(1 << 16)):
                offer += more
            if offer.count(b"\0") < 3:
                raise ValueError(os.fsdecode(recorder.communicate()[1]).strip())
            refusal = _start_agent(*offer.split(b"\0")[:3])
        except BaseException:
            if not recorder.stdin.closed:
                recorder.communicate()
            raise
        if refusal:
            recorder.communicate()
            _warn_of_refusal(os.fsdecode(refusal))
        else:
            self._recorder = recorder
            recorder.stdin.write(b"1")
            recorder.stdout.read(1)
        return self

    def __exit__(self, *exception: object) -> None:
        recorder, self._recorder = self._recorder, None
        if not recorder or os.getpid() != self._pid:
            return
        assert recorder.stdin
        with suppress(BrokenPipeError):  # it has ended, as after `duration`
            recorder.stdin.write(b"0")  # closing would not do: a forked child has the pipe too
        path, complaint = recorder.communicate()
        if path:
            self.path = Path(os.fsdecode(path))
        else:
            reason = os.fsdecode(complaint).strip() or "plait: the recorder was killed"
            warnings.warn(reason, RuntimeWarning, stacklevel=2)


def record(
    path: str | os.PathLike[str] | None = None, analysis: str | Sequence[str] | None = None, **options: object
) -> Recording:
    """Profiles this process, and the children that it starts, for the length of a `with` block.

    `options` are those of `plait record`, as in `interval="1ms"` or `force=True`. A wrong one raises
    ValueError before the block begins. Whatever else goes wrong is a RuntimeWarning, and the block runs.
    """
    analyses = analysis if analysis is None or isinstance(analysis, str) else ",".join(analysis)
    return Recording(list(as_arguments({"output": path, "analysis": analyses, **options})))
