// Says which Python functions the calling thread is in, in some nanoseconds.
//
// It follows pointers unchecked. So it is only for the thread's own state, inside a C function that the
// interpreter has called: never in a signal handler. Not for Python 2.
#pragma once
#include "common/cpython/code.h"

struct cpython_function {
    struct cpython_contents name, file;
};

// Finds the function that is `depth` frames from the innermost one. Fails if there is none.
bool cpython_own_function(const struct cpython_runtime *runtime, uint64_t thread_state, size_t depth,
                          struct cpython_function *out);

// A hash that stands for the innermost function, and is much quicker to get than its names. 0 if there is
// none.
uint64_t cpython_own_function_hash(const struct cpython_runtime *runtime, uint64_t thread_state);

// The object in a variable of the function at a depth, also if inner functions share it; 0 if there is none.
// `name` is ASCII.
uint64_t cpython_own_variable(const struct cpython_runtime *runtime, uint64_t thread_state, size_t depth,
                              const char *name);

// `path_end` and `name` are ASCII. The name is without any class or outer function.
bool cpython_function_is_in(const struct cpython_function *function, const char *path_end);
bool cpython_function_is_named(const struct cpython_function *function, const char *name);
