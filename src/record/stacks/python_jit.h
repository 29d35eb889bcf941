// Gives the time in code that CPython's JIT has made to the Python lines that it was made from.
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

// For a stack whose native frames are in the process's workspace. Makes those of the JIT the interpreter's,
// and returns `frames`, or a copy with their true instructions that lasts until the next call.
const struct cpython_frame *python_jit_correct(struct process *process, const struct cpython_frame *frames,
                                               size_t count, int64_t time_ns);
void python_jit_fini(struct python_jit *jit);
