"""Hooks `nvtx.Profile`, which puts an NVTX range around every call, into the interpreter and new threads."""

import sys
import threading
from typing import Any

TOOL_IDS = (3, 4)  # the ids that sys.monitoring does not reserve for debuggers, profilers and the like
CALLBACKS = {
    "on_start": ("PY_START", "PY_RESUME", "PY_THROW"),
    "on_return": ("PY_RETURN", "PY_YIELD", "PY_UNWIND"),
    "on_call": ("CALL",),
    "on_c_return": ("C_RETURN", "C_RAISE"),
}
monitoring: Any = getattr(sys, "monitoring", None)


def start_monitoring(tracker: object, with_c_functions: bool) -> int:
    """Returns the sys.monitoring tool id, or 0 if none is available and sys.setprofile must be used."""
    tool = next((tool for tool in TOOL_IDS if monitoring and monitoring.get_tool(tool) is None), 0)
    if tool:
        monitoring.use_tool_id(tool, "plait.nvtx.Profile")
        events = 0
        for callback, names in list(CALLBACKS.items())[: 4 if with_c_functions else 2]:
            for name in names:
                event = getattr(monitoring.events, name)
                monitoring.register_callback(tool, event, getattr(tracker, callback))
                events |= event
        monitoring.set_events(tool, events)
    return tool


def stop_monitoring(tool: int) -> None:
    monitoring.set_events(tool, 0)
    for names in CALLBACKS.values():
        for name in names:
            monitoring.register_callback(tool, getattr(monitoring.events, name), None)
    monitoring.free_tool_id(tool)


thread_hooks: list[Any] = []  # the program's own, then those of the profiles that are enabled
lock = threading.RLock()


def hook_threads(hook: Any) -> None:
    with lock:
        if threading.getprofile() not in thread_hooks[1:]:
            thread_hooks[:1] = [threading.getprofile()]
        thread_hooks.append(hook)
        threading.setprofile(hook)


def unhook_threads(hook: Any) -> None:
    with lock:
        thread_hooks.remove(hook)
        if threading.getprofile() is hook:
            threading.setprofile(thread_hooks[-1])
