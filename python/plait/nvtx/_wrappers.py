"""Compiles the wrappers with which `@annotate` runs a function in an NVTX range while a profiler listens.

A wrapper has the parameters of its function. Wrong arguments then fail at the call, as they do without a
profiler, and a recursion takes no more of the C stack. plait's reports hide the frames of FILE.

`Turns` forwards to a generator or coroutine, and tells plait when that runs, so that the range gets only its
own samples.
"""

from __future__ import annotations

import functools
import inspect
import keyword
import sys
import types
from collections.abc import AsyncGenerator, Callable
from typing import Any

from plait._annotate import Turns, annotate, note_compiled

Function = Callable[..., Any]

FILE = "<plait.nvtx wrapper>"
ANY_SIGNATURE = ("*args, **kwargs",) * 3

# A signal handler can raise just after any call, so `_enter_call`, which opens the range, is inside the
# `try`.
CALL = """
    def annotated({parameters}):
        if "torch._dynamo" in _plait_modules and _plait_is_compiling():
            _plait_tell_of_compiling()
            return _plait_function({arguments})
        try:
            _plait_range._enter_call()
            return _plait_function({handed_over})
        finally:
            _plait_range._leave_call()
"""
COROUTINE = """
    async def annotated({parameters}):
        with _plait_range:
            return await _plait_turns(_plait_function({handed_over}), 0)
"""
GENERATOR = """
    def annotated({parameters}):
        if "torch._dynamo" in _plait_modules and _plait_is_compiling():
            _plait_tell_of_compiling()
            return (yield from _plait_function({arguments}))
        _plait_inner, _plait_id = _plait_function({handed_over}), _plait_range._start()
        try:
            return (yield from _plait_turns(_plait_inner, _plait_id))
        finally:
            _plait_range.domain.end_range(_plait_id)
"""
ASYNC_GENERATOR = """
    async def annotated({parameters}):
        _plait_inner, _plait_id = _plait_function({handed_over}), _plait_range._start()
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


def is_compiling() -> bool:
    """True only while torch.compile traces the caller. It cannot trace calls into plait's C extension."""
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
    return (
        compiler is not None and hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling()
    )


def tell_of_compiling() -> None:
    """Tells plait that compiled code lacks its ranges. Does nothing if it is being traced and not run."""
    if not is_compiling():
        note_compiled()


# This is the mark of torch.compiler.assume_constant_result: call it once while compiling, and do not read it.
vars(tell_of_compiling)["_dynamo_marked_constant"] = True


def first_step(generator: AsyncGenerator[Any, Any]) -> Any:
    """Starts the generator without the event loop's hooks, so that only its wrapper closes it."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


# The wrappers' globals. Their prefix keeps a function's parameters from hiding them.
_plait_turns = Turns
_plait_first_step = first_step
_plait_modules = sys.modules
_plait_is_compiling = is_compiling
_plait_tell_of_compiling = tell_of_compiling


@functools.lru_cache(maxsize=1024)
def factory(
    template: str, parameters: str, arguments: str, handed_over: str
) -> Callable[[annotate, Function], Function]:
    wrapper = template.format(parameters=parameters, arguments=arguments, handed_over=handed_over)
    source = f"def make(_plait_range, _plait_function):{wrapper}    return annotated"
    names: dict[str, Any] = {}
    exec(compile(source, FILE, "exec", dont_inherit=True), globals(), names)
    make: Callable[[annotate, Function], Function] = names["make"]
    return make


def handing_over(arguments: list[str], names: list[str]) -> str:
    """The arguments, of which the last also clears the wrapper's variables. The function can then free them.

    For `x, y=y` that is `x, y=(y, x := None, y := None)[0]`.
    """
    if not arguments:
        return ""
    *others, last = arguments
    prefix = last.removesuffix(names[-1])
    clearing = ", ".join(f"{name} := None" for name in names)
    return ", ".join([*others, f"{prefix}({names[-1]}, {clearing})[0]"])


def signature_of(code: types.CodeType) -> tuple[str, str, str]:
    """As source text: the parameters, the arguments that forward them, and `handing_over` of those."""
    names, rest, keywords = inspect.getargs(code)
    if not all(
        name.isidentifier() and not keyword.iskeyword(name) for name in filter(None, [*names, rest, keywords])
    ):
        return ANY_SIGNATURE
    positional, named = names[: code.co_argcount], names[code.co_argcount :]
    star, stars = [f"*{rest}"] if rest else [], [f"**{keywords}"] if keywords else []
    parameters = [*positional, *(star or ["*"] * bool(named)), *named, *stars]
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    arguments = [*positional, *star, *(f"{name}={name}" for name in named), *stars]
    variables = [name for name in [*positional, rest, *named, keywords] if name]
    return ", ".join(parameters), ", ".join(arguments), handing_over(arguments, variables)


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
    return factory(template_for(target), *ANY_SIGNATURE)(annotation, target)


def around_function(annotation: annotate, function: types.FunctionType) -> Function:
    wrapper = factory(template_for(function), *signature_of(function.__code__))(annotation, function)
    # torch.compile keeps only a few graphs for each code object, so functions must not share one.
    wrapper.__code__ = wrapper.__code__.replace()
    wrapper.__defaults__, wrapper.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    if function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE:
        wrapper = types.coroutine(wrapper)
    return functools.update_wrapper(wrapper, function)
