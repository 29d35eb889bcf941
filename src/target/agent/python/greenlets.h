// Finds the thread-local variable in which the `greenlet` package keeps each thread's state, so that a sample
// can say which greenlet runs and whom it works for. common/cpython/greenlets.h explains the terms.
#pragma once
#include <stdatomic.h>

#include "common/cpython/greenlets.h"

// Whether the program has loaded greenlet.
extern atomic_bool greenlets_are_loaded;
// The address of that variable on this thread, or 0. A fork child keeps it.
extern __thread uint64_t greenlets_variable;

// Not signal-safe. For an agent that is injected into a process, which may have greenlets already.
void greenlets_start_injected(void);
// Adds the parents of the calling thread's running greenlet to a walk of its frames.
void greenlets_complete_walk(struct cpython_walk *walk);

// Call greenlets_running instead, which costs a thread without greenlets no call.
uint64_t greenlets_read_running(void);

// The next two check greenlet's layout only once, and so are not for signal handlers. The first gives the
// calling thread's running greenlet, or 0 for its main one.
static inline uint64_t greenlets_running(void)
{
    return greenlets_variable ? greenlets_read_running() : 0;
}

// The address that the running task goes by, if that is in a greenlet other than the main one; else 0.
// `context` is the thread's contextvars.Context, or 0.
uint64_t greenlets_running_task(uint64_t context);
