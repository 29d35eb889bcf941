// Follows the GIL by what CPython does to its two condition variables, which are the only ones inside
// _PyRuntime. A thread waits on the first, signals the second when it has taken the GIL, and signals the
// first when it lets go. It holds the GIL's mutex in all three, so the sums here need no lock.
#pragma once
#include "agent/python.h"
#include "agent/wait_state.h"

struct agent_thread;

// Whether this is one of the GIL's condition variables or mutexes.
static inline bool gil_has(uint64_t address)
{
    const struct cpython_runtime *runtime = python_runtime();
    return runtime && !runtime->free_threaded &&
           address - runtime->symbols.address[CPYTHON_RUNTIME] < runtime->offsets.runtime_size;
}

// Returns when the wait began, of which this may be a later round.
uint64_t gil_begin_waiting(struct agent_thread *self, uint64_t condition);
void gil_before_signal(struct agent_thread *self, uint64_t condition);

// Up to now. SIGNAL-SAFE.
struct wire_gil gil_sums(const struct gil_state *state);
void gil_restart_in_child(void);
