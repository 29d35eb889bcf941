// Tells from a native stack in which library its thread began, where it has entered a pool's library, and
// whether it is working or only spinning.
#pragma once
#include "record/core/process.h"

// Where a stack has entered a library. If it has done so again from a Python callback, this is the inner
// place.
struct pool_entry {
    size_t position; // of the outermost frame there among the locations, from 1 at the leaf; 0 for none
    bool is_from_python;
    bool is_frameless; // the library's function has made a tail call, and `position` is that of its caller
    // Two hashes. The *call* is the Python stack with the native function that it calls, and the *site* is
    // the native frames below the Python stack.
    uint64_t call, site;
};

// Whether the frame is in the library of a pool that runtimes.h lists.
static inline bool pool_stack_is_pool(const struct native_frame *frame)
{
    return frame->library && frame->library->pool.kind != POOL_NONE && frame->library->pool.kind < POOL_LIBC;
}

// Whether a library that is not listed could have a pool. Accepts NULL.
bool pool_stack_may_have_pool(const struct library *library);

// The thread's first frame that does more than start it; NULL if that is not known.
const struct native_frame *pool_stack_find_start(const struct native_stack *stack);
// How many locations there are from the leaf up to that frame; or all of them.
size_t pool_stack_count_after_start(const struct stack_workspace *work);
struct pool_entry pool_stack_find_entry(const struct stack_workspace *work, const struct library *library);
// The innermost frame outside libc and plait's own library; or NULL.
const struct native_frame *pool_stack_find_libc_caller(const struct native_stack *stack);
// The entry into a library whose function that frame has called, and which has gone on to libc by a tail
// call.
struct pool_entry pool_stack_find_frameless_entry(const struct stack_workspace *work,
                                                  const struct native_frame *libc_caller);
// Whether it is the interpreter that has called libc at the stack's leaf.
bool pool_stack_ends_in_interpreter(const struct native_stack *stack);

// The name of a pseudo-frame to put at the stack's leaf: MARKER_SPIN, MARKER_MPI_WAIT, MARKER_OVERHEAD, or
// NULL for effective work.
const char *pool_stack_leaf(const struct native_stack *stack);
