"""Uses every form that NVIDIA's package and plait's have in common. The argument names the package."""

import importlib
import itertools
import sys

import numpy as np

nvtx = importlib.import_module(sys.argv[1])

RECORD = np.dtype([("id", "i4"), ("position", "f4", (2,)), ("tag", "U3")])
PAYLOADS = [
    7,
    -(2**63),
    0.25,
    [1, 2, 3],
    (0.5, 2),
    range(3),
    b"ab",
    [],
    [[1, 2], [3, 4]],
    np.arange(3, dtype="u2"),
    np.array(1.5, "f4"),
    np.array([(1, (2, 3), "abc")], RECORD),
]

for domain, message, color, category in itertools.product(
    [None, "io"], [None, "größe"], [None, "green", 0x80112233], [None, 9, "disk"]
):
    options = {"color": color, "category": category}
    with nvtx.annotate(message, domain=domain, **options):
        nvtx.mark(message, color, domain, category)
    nvtx.push_range(message, domain=domain, **options)
    started = nvtx.start_range(message, domain=domain, **options)
    nvtx.pop_range(domain)
    nvtx.end_range(started)
    nvtx.annotate(message, domain=domain, **options)(lambda: None)()

    own = nvtx.get_domain(domain)
    attributes = own.get_event_attributes(message, **options)
    own.push_range(attributes)
    own.mark(message=message, payload=1, **options)
    own.end_range(own.start_range(attributes))
    own.pop_range()

for payload in PAYLOADS:
    nvtx.mark("payload", payload=payload)

growing = [1]
reused = nvtx.annotate("reused", payload=growing)
with reused:
    growing.append(2)
    with reused:
        pass

own = nvtx.Domain("own")
attributes = own.get_event_attributes(
    own.get_registered_string("first").string, category=own.get_category_id("net")
)
own.mark(attributes, color="red")
own.set_event_attributes(attributes, message="second", payload=2.5)
attributes.payload = 3
own.mark(attributes)

queue = own.get_counter("queue", int, semantics=nvtx.CounterSemantics(unit="items", min=0, max=64))
queue.sample(3)
queue.batch_submit([4, 5], [1000, 2000])
own.get_counter("loss", float).sample(0.5)
watts = nvtx.numpy_dtype("f4", counter_semantics=nvtx.CounterSemantics(unit="W"))
own.get_counter("board", [("power", watts), ("fan", "u2")]).sample((80.5, 1200))


def counted(limit):
    yield from range(limit)


def profiled():
    return sum(counted(2)) + len("")


for linenos, c_functions in (True, True), (False, False):
    profile = nvtx.Profile(linenos, c_functions)
    profile.enable()
    profiled()
    profile.disable()
