# Types of the C extension that implements the NVTX API behind plait.nvtx and plait.cuda.nvtx.
from collections.abc import Awaitable, Callable, Generator, Iterator, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, final, overload

from typing_extensions import Buffer, Self

from plait.nvtx._lib.counters import Counter, DummyCounter
from plait.nvtx._lib.kinds import TimestampType
from plait.nvtx._lib.semantics import CounterSemantics

_Message: TypeAlias = str | bytes | RegisteredString | None
_Color: TypeAlias = str | int | tuple[float, ...] | None
_Category: TypeAlias = str | int | None
_Payload: TypeAlias = int | float | list[Any] | tuple[Any, ...] | range | Buffer | None
_RangeId: TypeAlias = tuple[int, Domain] | None
_Decorated = TypeVar("_Decorated", bound=Callable[..., Any])

def pause() -> None: ...
def resume() -> None: ...
def enabled() -> bool: ...
def mark(
    message: _Message = None,
    color: _Color = "blue",
    domain: str | None = None,
    category: _Category = None,
    payload: _Payload = None,
) -> None: ...
def push_range(
    message: _Message = None,
    color: _Color = "blue",
    domain: str | None = None,
    category: _Category = None,
    payload: _Payload = None,
) -> None: ...
def pop_range(domain: str | None = None) -> None: ...
def start_range(
    message: _Message = None,
    color: _Color = None,
    domain: str | None = None,
    category: _Category = None,
    payload: _Payload = None,
) -> _RangeId: ...
def end_range(range_id: _RangeId) -> None: ...
def get_domain(name: str | None = None) -> Domain | DummyDomain: ...

class annotate:
    @overload
    def __new__(cls, function: _Decorated, /) -> _Decorated: ...  # type: ignore[misc]
    @overload
    def __new__(
        cls,
        message: _Message = None,
        color: _Color = None,
        domain: str | None = None,
        category: _Category = None,
        payload: _Payload = None,
    ) -> Self: ...
    @property
    def init_args(self) -> tuple[Any, ...]: ...
    @property
    def domain(self) -> Domain | DummyDomain: ...
    @property
    def attributes(self) -> EventAttributes | None: ...
    def __call__(self, func: _Decorated) -> _Decorated: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> Literal[False]: ...
    def __aenter__(self) -> Awaitable[Self]: ...
    def __aexit__(self, *exception: object) -> Awaitable[Literal[False]]: ...
    def _enter_call(self) -> None: ...
    def _leave_call(self) -> None: ...
    def _start(self) -> int: ...

@final
class RegisteredString:
    def __new__(cls, domain: Domain | DummyDomain, string: str | bytes | None = None) -> Self: ...
    @property
    def string(self) -> str | bytes | None: ...
    @property
    def domain(self) -> Domain | DummyDomain: ...

@final
class EventAttributes:
    message: _Message
    color: _Color
    category: _Category
    payload: _Payload
    @overload
    def __new__(
        cls,
        domain: Domain | DummyDomain,
        message: _Message = None,
        color: _Color = None,
        category: _Category = None,
        payload: _Payload = None,
    ) -> Self: ...
    @overload
    def __new__(
        cls,
        message: _Message = None,
        color: _Color = None,
        category: _Category = None,
        payload: _Payload = None,
    ) -> Self: ...

class _DomainMethods:
    def mark(
        self,
        attributes: EventAttributes | None = None,
        *,
        message: _Message = ...,
        color: _Color = ...,
        category: _Category = ...,
        payload: _Payload = ...,
    ) -> None: ...
    def push_range(
        self,
        attributes: EventAttributes | None = None,
        *,
        message: _Message = ...,
        color: _Color = ...,
        category: _Category = ...,
        payload: _Payload = ...,
    ) -> None: ...
    def pop_range(self) -> None: ...
    def start_range(
        self,
        attributes: EventAttributes | None = None,
        *,
        message: _Message = ...,
        color: _Color = ...,
        category: _Category = ...,
        payload: _Payload = ...,
    ) -> int: ...
    def end_range(self, range_id: int) -> None: ...
    def get_event_attributes(
        self,
        message: _Message = None,
        color: _Color = None,
        category: _Category = None,
        payload: _Payload = None,
    ) -> EventAttributes | None: ...
    def set_event_attributes(
        self,
        attributes: EventAttributes | None,
        *,
        message: _Message = ...,
        color: _Color = ...,
        category: _Category = ...,
        payload: _Payload = ...,
    ) -> None: ...
    def get_registered_string(self, string: str | bytes) -> RegisteredString | None: ...
    def get_category_id(self, name: str) -> int | None: ...
    def get_counter(
        self,
        name: str,
        dtype: Any,
        *,
        description: str | None = None,
        scope: str | None = None,
        semantics: CounterSemantics | None = None,
        time_domain: TimestampType | None = None,
    ) -> Counter | DummyCounter: ...
    def get_timestamp(self) -> int: ...

@final
class Domain(_DomainMethods):
    def __new__(cls, name: str | None = None) -> Self: ...
    @property
    def name(self) -> str | None: ...
    @property
    def handle(self) -> Self: ...
    @property
    def categories(self) -> dict[str, int]: ...

@final
class DummyDomain(_DomainMethods): ...

dummy_domain: DummyDomain

class Profile:
    def __init__(self, linenos: bool = True, annotate_cfuncs: bool = True) -> None: ...
    def enable(self) -> None: ...
    def disable(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

class cuda:
    @staticmethod
    def mark(msg: str) -> None: ...
    @staticmethod
    def range_push(msg: str) -> int: ...
    @staticmethod
    def range_pop() -> int: ...
    @staticmethod
    def range_start(msg: str) -> int: ...
    @staticmethod
    def range_end(range_id: int) -> None: ...
    @final
    class range:
        def __new__(cls, msg: str, *args: object, **kwargs: object) -> Self: ...
        def __call__(self, function: _Decorated, /) -> _Decorated: ...
        def __enter__(self) -> None: ...
        def __exit__(self, *exception: object) -> Literal[False]: ...

# The rest is for the package's own modules.
# Turns forwards to a generator or coroutine, and tells plait when that runs, so that its NVTX range gets only
# its own samples.

@final
class Turns(Iterator[Any], Awaitable[Any]):
    def __new__(cls, iterator: Any, range_id: int, /) -> Self: ...
    def __next__(self) -> Any: ...
    def __await__(self) -> Generator[Any, Any, Any]: ...

# note_compiled reports that torch.compile has dropped some ranges. read_switch reads NVTX_DISABLE.
def note_compiled() -> None: ...
def read_switch() -> None: ...
def register_schema(domain: Domain, flags: int, size: int, entries: Sequence[tuple[Any, ...]], /) -> int: ...
def register_scope(domain: Domain, path: bytes | None, /) -> int: ...
def register_counter(
    domain: Domain,
    schema: int,
    name: bytes | None,
    description: bytes | None,
    scope: int,
    clock: int,
    semantics: tuple[Any, ...] | None,
    /,
) -> int: ...
def sample(domain: Domain, counter: int, value: float | bytes, /) -> None: ...
def sample_no_value(domain: Domain, counter: int, reason: int, /) -> None: ...
def submit_batch(domain: Domain, counter: int, values: bytes, timestamps: bytes, /) -> None: ...
