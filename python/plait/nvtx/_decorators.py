"""Applies `@annotate` to functions, properties, classes and other callables, while a profiler is listening.

Each call then runs inside an NVTX range. plait's reports hide this file's frames.
"""

from __future__ import annotations

import functools
import types
from contextlib import AbstractContextManager
from typing import Any

from plait._annotate import annotate
from plait.nvtx._wrappers import Function, around_callable, around_function


class AnnotatedCallable:
    """A proxy for a callable object, such as a cache or a model, that runs each call in a range."""

    __slots__ = ("__dict__", "__weakref__", "_plait_call", "_plait_range", "_plait_target")

    def __init__(self, annotation: annotate, target: Function) -> None:
        object.__setattr__(self, "_plait_call", around_callable(annotation, target))
        object.__setattr__(self, "_plait_range", annotation)
        object.__setattr__(self, "_plait_target", target)
        # torch.compile reads a model's attributes straight from this dictionary.
        if isinstance(attributes := getattr(target, "__dict__", None), dict):
            object.__setattr__(self, "__dict__", attributes)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._plait_call(*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        is_own = name.startswith("_plait_") or name in ("__call__", "__get__", "__reduce_ex__")
        return super().__getattribute__(name) if is_own else getattr(self._plait_target, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._plait_target, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._plait_target, name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        bind = getattr(type(self._plait_target), "__get__", None)
        bound = bind(self._plait_target, instance, owner) if bind else self._plait_target
        return self if bound is self._plait_target else AnnotatedCallable(self._plait_range, bound)

    def __reduce_ex__(self, protocol: Any) -> Any:
        plan = self._plait_target.__reduce_ex__(protocol)
        return plan if isinstance(plan, str) else (stand_in_for, (self._plait_range, self._plait_target))


def stand_in_for(annotation: annotate, target: Function) -> AnnotatedCallable:
    """Makes the proxy, with a `__call__` that holds the wrapped call in a closure.

    torch.compile would look for the slot `_plait_call` in the target's class, and not find it.
    """

    class Annotated(AnnotatedCallable):
        __slots__ = ()

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
            return call(*args, **kwargs)

    stand_in = Annotated(annotation, target)
    call = stand_in._plait_call
    return stand_in


def named_after(annotation: annotate, target: Any) -> annotate:
    message, *rest = annotation.init_args
    while isinstance(target, functools.partial):
        target = target.func
    name = str(getattr(target, "__name__", type(target).__name__))
    return annotate(name if message is None else message, *rest)


def decorate(annotation: annotate, target: Any) -> Any:
    if isinstance(target, (staticmethod, classmethod)):
        return type(target)(decorate(annotation, target.__func__))
    if isinstance(target, property):
        return target.getter(decorate(annotation, target.fget))
    if isinstance(target, functools.cached_property):
        target.func = decorate(annotation, target.func)
    if not callable(target):
        return target
    annotation = named_after(annotation, target)
    if isinstance(target, type):
        if isinstance(vars(target).get("__init__"), types.FunctionType):
            type.__setattr__(target, "__init__", decorate(annotation, vars(target)["__init__"]))
        return target
    if type(target) is types.FunctionType:
        return around_function(annotation, target)
    return stand_in_for(annotation, target)


def enter_around(manager: AbstractContextManager[None], function: Function) -> Function:
    @functools.wraps(function)
    def annotated(*args: Any, **kwargs: Any) -> Any:
        with manager:
            return function(*args, **kwargs)

    return annotated
