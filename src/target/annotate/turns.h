// Two small awaitables for decorated generators and coroutines. A "turn" is one run of a generator, from a
// resume to the next yield. Turns(iterator, range) forwards every call to a generator, and tells plait when
// that runs, so that its range gets its own samples and not its consumer's. The range may be 0.
//
// The range is the id of a started NVTX range. plait is told through `collector`, its table of calls beyond
// NVTX, which is NULL outside plait.
#pragma once
#include "target/annotate/annotate.h"

// Makes the second awaitable, which gives `value` at once.
PyObject *turns_ready(PyObject *value);

// A decorator's own frames must not bring a recursion nearer to its limit.
static inline void turns_lend_depth(int frames)
{
#if PY_VERSION_HEX >= 0x030c0000
    PyThreadState_Get()->py_recursion_remaining += frames;
#elif PY_VERSION_HEX >= 0x030b0000
    PyThreadState_Get()->recursion_remaining += frames;
#else
    PyThreadState_Get()->recursion_depth -= frames;
#endif
}
