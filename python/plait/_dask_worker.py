"""Records a Dask worker from inside its own process, with an NVTX range around each of its tasks."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import distributed.worker
from dask.utils import key_split

import plait
from plait import nvtx

# The name of the plugin that is recording. Workers may share a process, which can have only one recording.
recording_plugin = ""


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


@contextmanager
def record(plugin: str, path: str, options: dict[str, Any]) -> Iterator[None]:
    global recording_plugin
    with ExitStack() as undo:
        # The agent is plait's library that plait.record loads into this process.
        if not undo.enter_context(plait.record(path, force=True, **options)).is_under_way:
            raise RuntimeError("it refused the agent; its log says why")
        _mark_tasks(undo)
        recording_plugin = plugin
        try:
            yield
        finally:
            recording_plugin = ""
