"""Compiles the functions that `@annotate` puts around others under a tool.

A wrapper has the parameters of its function. Wrong arguments then fail at the call, as they do without
a tool, and a recursion takes no more of the C stack. plait's views hide the frames of FILE.
"""

from __future__ import annotations

import functools
import inspect
import keyword
import sys
import types
from collections.abc import AsyncGenerator, Callable
from typing import Any

from plait._annotate import Turns, annotate

Function = Callable[..., Any]

FILE = "<plait.nvtx wrapper>"
ANY_ARGUMENTS = "*args, **kwargs"

# A signal handler can raise just after a call, so the call that pushes stands inside the `try`.
CALL = """
    def annotated({parameters}):
        try:
            _plait_range._enter_call()
            return _plait_function({arguments})
        finally:
            _plait_range._leave_call()
"""
COROUTINE = """
    async def annotated({parameters}):
        with _plait_range:
            return await _plait_turns(_plait_function({arguments}), 0)
"""
GENERATOR = """
    def annotated({parameters}):
        _plait_inner, _plait_id = _plait_function({arguments}), _plait_range._start()
        try:
            return (yield from _plait_turns(_plait_inner, _plait_id))
        finally:
            _plait_range.domain.end_range(_plait_id)
"""
ASYNC_GENERATOR = """
    async def annotated({parameters}):
        _plait_inner, _plait_id = _plait_function({arguments}), _plait_range._start()
        try:
            _plait_step = _plait_first_step(_plait_inner)
            while True:
                try:
                    _plait_value = await _plait_turns(_plait_step, _plait_id)
                except StopAsyncIteration:
                    return
                try:
                    _plait_step = _plait_inner.asend((yield _plait_value))
                except GeneratorExit:
                    await _plait_turns(_plait_inner.aclose(), _plait_id)
                    raise
                except BaseException as _plait_error:
                    _plait_step = _plait_inner.athrow(_plait_error)
        finally:
            _plait_range.domain.end_range(_plait_id)
"""


def first_step(generator: AsyncGenerator[Any, Any]) -> Any:
    """Keeps the event loop from closing the generator itself, while its wrapper does too."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


@functools.lru_cache(maxsize=1024)
def factory(template: str, parameters: str, arguments: str) -> Callable[[annotate, Function], Function]:
    wrapper = template.format(parameters=parameters, arguments=arguments)
    source = f"def make(_plait_range, _plait_function):{wrapper}    return annotated"
    names: dict[str, Any] = {"__name__": __name__, "_plait_turns": Turns, "_plait_first_step": first_step}
    exec(compile(source, FILE, "exec", dont_inherit=True), names)
    make: Callable[[annotate, Function], Function] = names["make"]
    return make


def signature_of(code: types.CodeType) -> tuple[str, str]:
    """As parameters, and as the arguments that pass them on."""
    names, rest, keywords = inspect.getargs(code)
    if not all(
        name.isidentifier() and not keyword.iskeyword(name) for name in filter(None, [*names, rest, keywords])
    ):
        return ANY_ARGUMENTS, ANY_ARGUMENTS
    positional, named = names[: code.co_argcount], names[code.co_argcount :]
    star, stars = [f"*{rest}"] if rest else [], [f"**{keywords}"] if keywords else []
    parameters = [*positional, *(star or ["*"] * bool(named)), *named, *stars]
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    return ", ".join(parameters), ", ".join(
        [*positional, *star, *(f"{name}={name}" for name in named), *stars]
    )


def template_for(target: Any) -> str:
    while isinstance(target, functools.partial):
        target = target.func
    flags = getattr(getattr(target, "__code__", None), "co_flags", 0)
    kinds = {
        inspect.CO_COROUTINE: COROUTINE,
        inspect.CO_ASYNC_GENERATOR: ASYNC_GENERATOR,
        inspect.CO_GENERATOR: GENERATOR,
    }
    return next((template for flag, template in kinds.items() if flags & flag), CALL)


def around_callable(annotation: annotate, target: Function) -> Function:
    return factory(template_for(target), ANY_ARGUMENTS, ANY_ARGUMENTS)(annotation, target)


def around_function(annotation: annotate, function: types.FunctionType) -> Function:
    wrapper = factory(template_for(function), *signature_of(function.__code__))(annotation, function)
    wrapper.__defaults__, wrapper.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    if function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE:
        wrapper = types.coroutine(wrapper)
    return functools.update_wrapper(wrapper, function)
