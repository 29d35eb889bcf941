"""What `@annotate` puts around a function under a tool. plait's views hide this file's frames."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any

from plait._annotate import Turns, annotate

Function = Callable[..., Any]


def around_call(annotation: annotate, function: Function) -> Function:
    enter, leave = annotation._enter_call, annotation._leave_call

    def annotated(*args: Any, **kwargs: Any) -> Any:
        enter()
        try:
            return function(*args, **kwargs)
        finally:
            leave()

    return annotated


def around_coroutine(annotation: annotate, function: Function) -> Function:
    async def annotated(*args: Any, **kwargs: Any) -> Any:
        with annotate(*annotation.init_args):
            return await function(*args, **kwargs)

    return annotated


def around_generator(annotation: annotate, function: Function) -> Function:
    def annotated(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        range_id = annotation._start()
        try:
            return (yield from Turns(generator, range_id))
        finally:
            annotation.domain.end_range(range_id)

    awaitable = function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE
    return types.coroutine(annotated) if awaitable else annotated


def first_step(generator: AsyncGenerator[Any, Any]) -> Any:
    """Keeps the event loop from closing the generator itself, while its wrapper does too."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def around_async_generator(annotation: annotate, function: Function) -> Function:
    async def annotated(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        range_id = annotation._start()
        try:
            step = first_step(generator)
            while True:
                try:
                    value = await Turns(step, range_id)
                except StopAsyncIteration:
                    return
                try:
                    step = generator.asend((yield value))
                except GeneratorExit:
                    await Turns(generator.aclose(), range_id)
                    raise
                except BaseException as error:
                    step = generator.athrow(error)
        finally:
            annotation.domain.end_range(range_id)

    return annotated


class AnnotatedCallable:
    """Stands for a callable that is no function, such as a cache, and has all its attributes."""

    def __init__(self, annotation: annotate, target: Function) -> None:
        self.__wrapped__, self._annotation = target, annotation
        self.__doc__ = target.__doc__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with self._annotation:
            return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        bind = getattr(type(self.__wrapped__), "__get__", None)
        return AnnotatedCallable(self._annotation, bind(self.__wrapped__, instance, owner)) if bind else self

    def __reduce__(self) -> Any:
        plan = self.__wrapped__.__reduce__()
        return plan if isinstance(plan, str) else (AnnotatedCallable, (self._annotation, self.__wrapped__))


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
    if not callable(target):
        return target
    annotation = named_after(annotation, target)
    if isinstance(target, type):
        constructor = inspect.getattr_static(target, "__init__")
        if inspect.isfunction(constructor):
            type.__setattr__(target, "__init__", decorate(annotation, constructor))
        return target
    if not inspect.isfunction(target):
        return AnnotatedCallable(annotation, target)
    flags = target.__code__.co_flags
    around = (
        around_coroutine
        if flags & inspect.CO_COROUTINE
        else around_async_generator
        if flags & inspect.CO_ASYNC_GENERATOR
        else around_generator
        if flags & inspect.CO_GENERATOR
        else around_call
    )
    return functools.update_wrapper(around(annotation, target), target)


def enter_around(manager: AbstractContextManager[None], function: Function) -> Function:
    @functools.wraps(function)
    def annotated(*args: Any, **kwargs: Any) -> Any:
        with manager:
            return function(*args, **kwargs)

    return annotated
