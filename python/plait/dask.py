"""Profiles the workers of a running Dask cluster. Each task is an NVTX range in the domain `dask`."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import Client, Worker, WorkerPlugin

__all__ = ["Profile", "record"]

# A worker that cannot unpickle a plugin does not start, and it may lack plait. So this module travels by
# value, and imports the rest of plait only inside functions.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Profile(WorkerPlugin):  # type: ignore[misc]
    """Records each worker until it is unregistered or the worker closes, and leaves what it got with the
    scheduler. `options` are those of `plait.record`. Nothing that goes wrong here reaches the worker."""

    def __init__(self, **options: Any) -> None:
        self.name = f"plait-{uuid.uuid4().hex}"
        self._options = options
        self._undo: dict[str, tuple[ExitStack, Path]] = {}

    async def _report(self, worker: Worker, outcome: bytes | str) -> None:
        with suppress(Exception):
            await worker.scheduler.set_metadata(keys=[self.name, worker.address], value=outcome)

    async def setup(self, worker: Worker) -> None:
        undo, path = ExitStack(), Path(worker.local_directory, f"{self.name}.plait")
        outcome = "it ended without a word"
        try:
            from plait import _dask_worker

            if (other := _dask_worker.recording_plugin) == self.name:
                return
            if other:
                raise RuntimeError(f"it is being recorded until client.unregister_worker_plugin({other!r})")
            undo.enter_context(_dask_worker.record(self.name, str(path), self._options))
            self._undo[worker.address] = undo, path
        except Exception as error:
            outcome = str(error)
        await self._report(worker, outcome)

    async def teardown(self, worker: Worker) -> None:
        if worker.address not in self._undo:
            return
        undo, path = self._undo.pop(worker.address)
        try:
            undo.close()
            outcome: bytes | str = path.read_bytes()
            path.unlink()
        except Exception as error:
            outcome = str(error)
        await self._report(worker, outcome)

    def collect(self, client: Client, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Ends the recordings, and merges them into `path`. A worker without one is a RuntimeWarning."""
        from plait.__main__ import find_executable

        with suppress(Exception):  # the outcomes say what came of each worker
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
    try:
        client.register_plugin(plugin)
    except Exception as error:
        warnings.warn(f"plait could not reach every worker: {error}", RuntimeWarning, stacklevel=3)
    try:
        yield Path(path)
    finally:
        try:
            plugin.collect(client, path, force=force)
        except Exception as error:
            warnings.warn(str(error), RuntimeWarning, stacklevel=3)
