// Computes a hash of a thread's Python stack in a few nanoseconds a frame, which tells stacks apart without
// listing them.
//
// It follows pointers unchecked, as tracemalloc does. So it is only for the calling thread's own state,
// inside a function that the interpreter has called, directly or not: never in a signal handler, nor while
// Python finalizes.
#pragma once
#include "common/cpython/frames.h"

// Covers the innermost `most` frames. Not for Python 2.
uint64_t cpython_fingerprint(const struct cpython_runtime *runtime, uint64_t thread_state, size_t most);
