#include "record/pools/pool_stack.h"

#include <string.h>

#include "common/base/hash.h"

// The agent is plait's own library in the profiled process.
static bool is_agent(const struct native_frame *frame)
{
    return frame->library && frame->library->named.origin == ORIGIN_AGENT;
}

static bool is_libc(const struct native_frame *frame)
{
    return frame->library && frame->library->pool.kind == POOL_LIBC;
}

static bool is_interpreter(const struct native_frame *frame)
{
    return frame->library && frame->library->named.origin == ORIGIN_INTERPRETER;
}

bool pool_stack_may_have_pool(const struct library *library)
{
    return library && library->pool.kind == POOL_NONE && library->named.origin != ORIGIN_AGENT &&
           library->named.origin != ORIGIN_INTERPRETER;
}

const struct native_frame *pool_stack_find_start(const struct native_stack *stack)
{
    for (size_t i = stack->frames.count; stack->whole && i-- > 0;) {
        const struct native_frame *frame = &stack->frames.at[i];
        bool is_starter = frame->library && frame->library->pool.kind == POOL_THREAD_STARTER;
        if (!is_libc(frame) && !is_agent(frame) && !is_starter)
            return frame;
    }
    return NULL;
}

// Counts from 1 at the leaf. The locations have the native frames in their order, with Python's and markers
// between them. Returns 0 if the frame is beyond a cut.
static size_t position_of(const struct stack_workspace *work, const struct native_frame *wanted)
{
    const struct native_frame *frame = work->native.frames.at;
    for (size_t i = 0; i < work->locations.count; i++) {
        if (work->locations.at[i] != frame->location)
            continue;
        if (frame == wanted)
            return i + 1;
        frame++;
    }
    return 0;
}

size_t pool_stack_count_after_start(const struct stack_workspace *work)
{
    const struct native_frame *start = pool_stack_find_start(&work->native);
    size_t position = start ? position_of(work, start) : 0;
    return position ? position : work->locations.count;
}

struct pool_entry pool_stack_find_entry(const struct stack_workspace *work, const struct library *library)
{
    // If unwinding has failed, the Python frames stand above all native ones.
    struct pool_entry entry = {.is_from_python = !work->native.whole && work->python.count};
    const struct native_frame *outermost = NULL, *called = NULL;
    vec_each (frame, &work->native.frames) {
        if (frame->in_eval_loop && outermost) {
            entry.is_from_python = true;
            break;
        }
        // A wait's frames in libc and the agent depend on whether it has ended or is seen from outside.
        if (is_libc(frame) || is_agent(frame) || is_interpreter(frame))
            continue;
        outermost = frame->library == library ? frame : outermost;
        called = frame;
        entry.site = hash_word(entry.site, frame->location);
    }
    if (!outermost)
        return (struct pool_entry){0};
    entry.position = position_of(work, outermost);
    size_t inner_count = MAX(position_of(work, called), 1) - 1;
    entry.call = hash_bytes(0, work->locations.at + inner_count,
                            (work->locations.count - inner_count) * sizeof *work->locations.at);
    return entry;
}

const struct native_frame *pool_stack_find_libc_caller(const struct native_stack *stack)
{
    vec_each (frame, &stack->frames)
        if (!is_libc(frame) && !is_agent(frame))
            return frame;
    return NULL;
}

struct pool_entry pool_stack_find_frameless_entry(const struct stack_workspace *work,
                                                  const struct native_frame *libc_caller)
{
    struct pool_entry entry = pool_stack_find_entry(work, libc_caller->library);
    entry.position = position_of(work, libc_caller);
    entry.is_frameless = true;
    return entry;
}

bool pool_stack_ends_in_interpreter(const struct native_stack *stack)
{
    const struct native_frame *frame = pool_stack_find_libc_caller(stack);
    return frame && is_interpreter(frame);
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

// `frame` is the innermost one outside libc, and `callee` the function of libc that it has called, or NULL.
static bool spins_in_unlisted_library(const struct native_stack *stack, const struct native_frame *frame,
                                      const struct native_frame *callee)
{
    if (!pool_stack_may_have_pool(frame->library))
        return false;
    if (callee)
        return callee->activity == POOL_SPINS;
    // The vDSO spins while the kernel sets the time, which is a part of reading the clock.
    return frame == stack->frames.at && frame->activity == POOL_SPINS &&
           strcmp(frame->library->named.path, "[vdso]") != 0;
}

// In a listed pool, a sample is spinning or overhead only if it is in the pool's own code, or in one of the
// few functions of libc by which the pool waits and wakes.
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
            return spins_in_unlisted_library(stack, frame, callee) ? MARKER_SPIN : NULL;
        callee = is_libc(frame) ? frame : callee;
    }
    return NULL;
}
