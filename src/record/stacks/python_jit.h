// Attributes the time in code that CPython's JIT has compiled to the Python lines that it was compiled from.
// A piece of that code is a "trace", and belongs to an "executor" object.
//
// That code stores a frame's instruction only before it does something that might look at it. So a frame
// that runs there seems to be at an earlier line, or not to have begun.
#pragma once
#include "record/jit/cpython_executors.h"

struct process;

// All zeros at first.
struct python_jit {
    bool is_possible;
    struct executors executors;
    VEC(struct cpython_frame) frames;
    uint64_t stacks, stacks_without_line;
};

// For the stack that has just been unwound, in `process->work`. It renames the JIT's native frames to
// "[Python JIT]". It returns `frames`, or a copy with the true instructions, which is valid until the next
// call.
const struct cpython_frame *python_jit_correct(struct process *process, const struct cpython_frame *frames,
                                               size_t count, int64_t time_ns);
void python_jit_fini(struct python_jit *jit);
