// Tells from a native stack whether its thread belongs to a thread pool, and whether it is working or only
// spinning.
#pragma once
#include "record/stacks/native_stack.h"

static inline bool pool_stack_is_pool(const struct native_frame *frame)
{
    return frame->library && frame->library->pool.kind != POOL_NONE && frame->library->pool.kind < POOL_LIBC;
}

// The pool in whose library the thread began; or NULL.
const struct library *pool_stack_owner(const struct native_stack *stack);
// The name of a pseudo-frame to put at the stack's leaf: MARKER_SPIN, MARKER_MPI_WAIT, MARKER_OVERHEAD, or
// NULL for effective work.
const char *pool_stack_leaf(const struct native_stack *stack);
