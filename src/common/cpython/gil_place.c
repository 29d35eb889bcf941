#include "common/cpython/gil_place.h"

#include <semaphore.h>

bool cpython_is_gil_address(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                            uint64_t futex_address)
{
    const struct cpython_offsets *at = &runtime->offsets;
    if (runtime->gil_lock) {
        uint64_t lock = cpython_read_word(memory, CPYTHON_SHARED, runtime->gil_lock);
        return lock && futex_address - lock < sizeof(sem_t);
    }
    // Nothing else in _PyRuntime is slept on.
    if (futex_address - runtime->symbols.address[CPYTHON_RUNTIME] < at->runtime_size)
        return true;
    // From 3.12 a subinterpreter may have a GIL of its own.
    uint64_t interpreter =
        at->interpreter_gil ? cpython_read_word(memory, CPYTHON_SHARED, runtime->interpreters) : 0;
    for (int steps = 0; interpreter && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
        if (futex_address - (interpreter + at->interpreter_gil) < at->gil_size)
            return true;
        interpreter = cpython_read_word(memory, CPYTHON_SHARED, interpreter + at->interpreter_next);
    }
    return false;
}
