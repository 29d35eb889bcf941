// Unwinds the copy of a native stack that came with a sample.
#pragma once
#include "record/stacks/address_space.h"

struct native_frame {
    // The id that stands for this frame in a stored stack.
    location_id location;
    bool in_eval_loop, in_collector; // of CPython: its bytecode loop, and its garbage collector
    uint64_t top; // the stack below this address is this frame's or its callees'; 0 if unknown
    const struct library *library; // may be NULL
    // In a thread pool's library: whether this code works, spins or manages threads.
    enum pool_activity activity;
    uint64_t pc;
    const struct unwind_rule *rule; // that led to its caller; NULL for a guess
};

struct native_stack {
    VEC(struct native_frame) frames; // from the leaf
    bool knows_collector; // it passes through an interpreter whose garbage collector has been found
    bool whole;           // the last frame is the thread's first
};

// For each frame it tries CFI, then the machine code, then the link register and the frame pointer, and takes
// the first caller that is just past a call instruction. If the agent (plait's library in the process) has
// unwound the stack, it only looks the frames up.
void native_stack_unwind(struct address_space *space, const struct wire_sample *sample,
                         const unsigned char *stack_bytes, struct native_stack *out);
