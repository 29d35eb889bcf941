// Finds the Python stack of a thread, by matching it in the interpreters' lists of thread states.
//
// CPython's own ways to ask are of no use here: the "current" state is NULL under any call that
// released the GIL, and the thread's own is in a thread-local whose first use may allocate.
// SIGNAL-SAFE.
#pragma once
#include "common/cpython/frames.h"

// What earlier searches for one thread have learned. All zeros at first.
struct cpython_search {
    uint64_t thread_state;  // the last match
    uint64_t interpreter;   // the one whose list of thread states was searched
    uint64_t newest_serial; // states with an `id` up to this have been looked at
    uint64_t misses;        // searches in a row that found no frames
};

// Lists the thread's frames in `walk`. `pthread` is what pthread_self() gives on that thread.
void cpython_walk_thread(struct cpython_walk *walk, struct cpython_search *search, uint64_t pthread);

// Calls `visit` for each thread state of the newest interpreter, with a cpython_search that already points to
// it. That saves going through the list once for each of many threads.
void cpython_list_threads(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                          void (*visit)(void *context, uint64_t pthread, struct cpython_search search),
                          void *context);
