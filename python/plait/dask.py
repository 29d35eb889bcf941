"""Profiles the workers of a running Dask cluster. Each task is a range in the domain `dask`."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import tempfile
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import distributed.worker
from dask.utils import key_split
from distributed import Client, Worker, WorkerPlugin

import plait
from plait import nvtx
from plait.__main__ import find_executable

__all__ = ["Profile", "record"]

# Workers may share a process, which has one recording. The first records, and the others say nothing.
_recording_worker: list[str] = []


def _as_range(run_task: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(run_task)
    def run_in_range(*arguments: object, **keywords: object) -> object:
        with nvtx.annotate(key_split(getattr(distributed.worker.thread_state, "key", "task")), domain="dask"):
            return run_task(*arguments, **keywords)

    return run_in_range


def _mark_tasks(undo: ExitStack) -> None:
    """A plugin hears of tasks only on the event loop, but a range must be opened by the task's thread."""
    for name in ("_run_task_simple", "apply_function_simple"):
        if run_task := getattr(distributed.worker, name, None):
            setattr(distributed.worker, name, _as_range(run_task))
            undo.callback(setattr, distributed.worker, name, run_task)
            return
    warnings.warn("plait: tasks are no ranges with this version of distributed", RuntimeWarning, stacklevel=1)


class Profile(WorkerPlugin):  # type: ignore[misc]
    """Records each worker until it is unregistered or the worker closes, and leaves what it got with the
    scheduler. `options` are those of `plait.record`. Nothing that goes wrong here reaches the worker."""

    def __init__(self, **options: Any) -> None:
        self.name = f"plait-{uuid.uuid4().hex}"
        self._options = options
        self._undo: dict[str, tuple[ExitStack, Path]] = {}

    async def _report(self, worker: Worker, outcome: bytes | str) -> None:
        await worker.scheduler.set_metadata(keys=[self.name, worker.address], value=outcome)

    async def setup(self, worker: Worker) -> None:
        if _recording_worker:
            return
        undo, outcome = ExitStack(), "it ended without a word"
        try:
            _recording_worker.append(worker.address)
            undo.callback(_recording_worker.clear)
            handle, path = tempfile.mkstemp(".plait", dir=worker.local_directory)
            os.close(handle)
            if not undo.enter_context(plait.record(path, force=True, **self._options)).is_under_way:
                raise RuntimeError("it refused the agent; its log says why")
            _mark_tasks(undo)
            self._undo[worker.address] = undo, Path(path)
        except Exception as error:
            undo.close()
            outcome = str(error)
        await self._report(worker, outcome)

    async def teardown(self, worker: Worker) -> None:
        if worker.address in self._undo:
            undo, path = self._undo.pop(worker.address)
            undo.close()
            await self._report(worker, path.read_bytes())
            path.unlink()

    def collect(self, client: Client, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Ends the recordings, and merges them into `path`. A worker without one is a RuntimeWarning."""
        client.unregister_worker_plugin(self.name)
        outcomes = client.get_metadata(self.name, {})
        client.set_metadata(self.name, None)
        folder = Path(tempfile.mkdtemp(prefix="plait-workers-"))
        for number, (address, outcome) in enumerate(sorted(outcomes.items())):
            if isinstance(outcome, str):
                message = f"plait has no result of the worker {address}: {outcome}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            else:
                (folder / f"worker{number}.plait").write_bytes(outcome)
        if not any(folder.iterdir()):
            folder.rmdir()
            raise RuntimeError("plait: no worker was recorded")
        command = [str(find_executable()), "merge", "-q", f"--output={os.fspath(path)}", *["--force"] * force]
        done = subprocess.run([*command, str(folder)], stderr=subprocess.PIPE)
        if done.returncode:
            raise RuntimeError(f"{os.fsdecode(done.stderr).strip()}; the workers' results are in {folder}")
        shutil.rmtree(folder)
        return Path(path)


@contextmanager
def record(
    client: Client,
    path: str | os.PathLike[str],
    analysis: str | Sequence[str] | None = None,
    *,
    force: bool = False,
    **options: object,
) -> Iterator[Path]:
    """Profiles all workers, also those that join later, for the length of a `with` block."""
    if os.path.exists(path) and not force:
        raise FileExistsError(f"plait: {os.fspath(path)} already exists; force=True replaces it")
    plugin = Profile(analysis=analysis, **options)
    client.register_plugin(plugin)
    try:
        yield Path(path)
    finally:
        try:
            plugin.collect(client, path, force=force)
        except Exception as error:
            warnings.warn(str(error), RuntimeWarning, stacklevel=3)
