"""Uses plait.nvtx in wrong and unusual ways. All must go alike with and without a tool."""

import asyncio
import copy
import dataclasses
import enum
import functools
import inspect
import pickle
import sys
import weakref

from plait import nvtx
from plait.cuda import nvtx as cuda


def complaint(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except TypeError as error:
        return str(error)


own = nvtx.get_domain("own")
for call in nvtx.annotate, nvtx.mark, nvtx.push_range, nvtx.start_range, own.mark, own.get_event_attributes:
    for name, value in dict(message=3, color=1.5, category=[], payload="text").items():
        assert complaint(call, **{name: value}).startswith(f"{name} must be"), name
    assert "'colour'" in complaint(call, colour="red")
assert complaint(nvtx.pop_range, 3).startswith("domain must be")
assert complaint(nvtx.end_range, 5).startswith("range_id must be")
assert complaint(own.push_range, "text").startswith("attributes must be")
for call in cuda.mark, cuda.range_push, cuda.range_start, cuda.range:
    assert complaint(call, None).startswith("msg must be")


class Phase(str, enum.Enum):
    LOAD = "load"


for options in (
    dict(message="\ud800 \udcff\0"),
    dict(message=Phase.LOAD),
    dict(color="no such colour"),
    dict(color="#zzzzzz"),
    dict(color=2**70),
    dict(color=([],)),
    dict(category=-1),
    dict(payload=2**64 - 1),
    dict(payload=10**400),
    dict(payload=True),
    dict(payload=[object()]),
    dict(payload=[2**80]),
    dict(domain="\ud800"),
):
    with nvtx.annotate(**options):
        nvtx.mark(**options)
counter = own.get_counter("n", int)
counter.sample(float("nan")), counter.sample(2**70)
for thing in own, counter, own.get_event_attributes("a"), own.get_registered_string("a"), nvtx.annotate("a"):
    assert type(pickle.loads(pickle.dumps(thing))) is type(copy.deepcopy(thing)) is type(thing)


@nvtx.annotate
class Model:
    def __init__(self):
        self.size = 3

    @nvtx.annotate()
    @staticmethod
    def static(x):
        return x

    @nvtx.annotate
    @classmethod
    def make(cls):
        return cls()

    @nvtx.annotate()
    @property
    def double(self):
        return 2 * self.size

    @nvtx.annotate()
    @functools.lru_cache  # noqa: B019
    def cached(self, x):
        return x


model = Model.make()
assert isinstance(model, Model) and (model.static(1), model.double, model.cached(2)) == (1, 6, 2)
assert Model.cached.cache_info().misses == 1
assert nvtx.annotate()(functools.partial(divmod, 7))(2) == (3, 1)


@nvtx.annotate
def recurse(depth):
    "Its own words."
    return depth and recurse(depth - 1)


sys.setrecursionlimit(400)
recurse(380)
assert pickle.loads(pickle.dumps(recurse)) is recurse and recurse.__doc__ == "Its own words."
assert list(inspect.signature(recurse).parameters) == ["depth"]


@nvtx.annotate
def nested(depth):
    yield from nested(depth - 1) if depth else [0]


@nvtx.annotate
async def awaiting(depth):
    return depth and await awaiting(depth - 1)


assert list(nested(350)) == [0] and asyncio.run(awaiting(350)) == 0
assert "depth" in complaint(nested) and "depth" in complaint(awaiting)
assert inspect.iscoroutinefunction(nvtx.annotate()(functools.partial(awaiting, 0)))
if sys.version_info[1] >= 11:  # where calls take no C stack
    sys.setrecursionlimit(100_000)
    deep = nvtx.annotate("deep")(lambda depth: depth and deep(depth - 1))
    deep(90_000)


@nvtx.annotate
def every_kind(a, /, b=2, *rest, c, d=4, **more):
    return a, b, rest, c, d, more


assert every_kind(1, c=3, a=5) == (1, 2, (), 3, 4, {"a": 5})
assert every_kind(1, 6, 7, c=3, d=8) == (1, 6, (7,), 3, 8, {})


@dataclasses.dataclass
@nvtx.annotate
class Derived(Model):
    size: int

    def __call__(self):
        return self.size

    @nvtx.annotate
    @functools.cached_property
    def once(self):
        return 1


instance = nvtx.annotate("instance")(Derived(5))
instance.size = 6
assert isinstance(instance, Derived) and (instance(), instance.once, copy.copy(instance)()) == (6, 1, 6)
assert weakref.ref(nvtx.annotate())() is None
nvtx.mark("huge", payload=range(10**12))


class Subclass(nvtx.annotate):
    def __init__(self, name):
        super().__init__(name, domain="own")


with Subclass("sub") as entered:
    assert entered.init_args == ("sub", None, "own", None, None)

assert [cuda.range_push("a"), cuda.range_push(msg="b"), cuda.range_pop(), cuda.range_pop()] == [0, 1, 1, 0]
first, second = cuda.range_start("a"), cuda.range_start("a")
assert first != second and cuda.range_end(first) is cuda.range_end(second) is None
for text, error in ("{a}", KeyError), ("{}", IndexError), ("{", ValueError):
    try:
        with cuda.range(text):
            raise AssertionError(text)
    except error:
        pass
assert not hasattr(sys, "_is_gil_enabled") or sys._is_gil_enabled() == ("t" not in sys.abiflags)
print(type(own).__name__)
