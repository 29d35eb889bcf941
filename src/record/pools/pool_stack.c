#include "record/pools/pool_stack.h"

// The agent is plait's own library in the profiled process.
static bool is_agent(const struct native_frame *frame)
{
    return frame->library && frame->library->named.origin == ORIGIN_AGENT;
}

static bool is_libc(const struct native_frame *frame)
{
    return frame->library && frame->library->pool.kind == POOL_LIBC;
}

const struct library *pool_stack_owner(const struct native_stack *stack)
{
    for (size_t i = stack->frames.count; stack->whole && i-- > 0;)
        if (!is_libc(&stack->frames.at[i]) && !is_agent(&stack->frames.at[i]))
            return pool_stack_is_pool(&stack->frames.at[i]) ? stack->frames.at[i].library : NULL;
    return NULL;
}

// MPI polls through plug-ins and other libraries, so any of its waiting functions on the stack counts. But
// copying messages, which it does through libc, is work.
static bool waits_for_mpi(const struct native_stack *stack)
{
    const struct native_frame *callee = NULL;
    bool has_left_libc = false;
    vec_each (frame, &stack->frames) {
        if (frame->in_eval_loop)
            break;
        callee = is_libc(frame) && !has_left_libc ? frame : callee;
        has_left_libc |= callee && !is_libc(frame);
        if (frame->library && frame->library->pool.kind == POOL_MPI && frame->activity == POOL_SPINS)
            return !callee || callee->activity != POOL_WORKS;
    }
    return false;
}

// A sample is spinning or overhead only if it is in the pool's own code, or in one of the few functions of
// libc by which the pool waits and wakes.
const char *pool_stack_leaf(const struct native_stack *stack)
{
    if (waits_for_mpi(stack))
        return MARKER_MPI_WAIT;
    const struct native_frame *callee = NULL;
    vec_each (frame, &stack->frames) {
        if (pool_stack_is_pool(frame)) {
            enum pool_activity activity = (callee ? callee : frame)->activity;
            return activity == POOL_SPINS ? MARKER_SPIN : activity == POOL_MANAGES ? MARKER_OVERHEAD : NULL;
        }
        if (!is_libc(frame) && !is_agent(frame))
            return NULL;
        callee = is_libc(frame) ? frame : callee;
    }
    return NULL;
}
