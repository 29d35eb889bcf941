// What the wrappers of blocking calls have in common. Every one of those takes at most six integers or
// pointers and returns one, so a wrapper passes six registers on, whatever the prototype says.
//
// Allocators take locks before anything has been set up, so a wrapper must not start the agent.
#pragma once
#include "agent/agent.h"
#include "agent/late_threads.h"
#include "agent/waiting.h"

#define SIX_PARAMETERS long a, long b, long c, long d, long e, long f
#define SIX_ARGUMENTS a, b, c, d, e, f

typedef long blocking_call(SIX_PARAMETERS);

// On x86-64 the condition variable's functions have an older, incompatible version.
#ifdef __x86_64__
#define CONDITION_VERSION "GLIBC_2.3.2"
#else
#define CONDITION_VERSION NULL
#endif

struct next_call {
    const char *name, *version;
    blocking_call *_Atomic function;
};

// All are looked up as the agent starts, since a signal handler may be the first to call one.
#define NEXT_CALL(symbol, its_version) \
    static struct next_call next_##symbol = {.name = #symbol, .version = (its_version)}; \
    __attribute__((section("plait_next_calls"), used)) static struct next_call *const listed_##symbol = \
        &next_##symbol

void blocking_resolve_all(void);
// After that: what the wrapper of this name calls, or NULL.
blocking_call *blocking_find(const char *name);
blocking_call *blocking_resolve(struct next_call *call);

static inline blocking_call *blocking_next(struct next_call *call)
{
    blocking_call *function = atomic_load_explicit(&call->function, memory_order_relaxed);
    return __builtin_expect(function != NULL, true) ? function : blocking_resolve(call);
}

#define NEXT(name) blocking_next (&next_##name)(SIX_ARGUMENTS)

// To be followed by the body, which runs only if the calling thread records its waits and `when`
// holds. Else the wrapper is a test and a jump.
#define WRAP_IF(name, version, when) \
    NEXT_CALL(name, version); \
    __attribute__((noinline)) static long timed_##name(SIX_PARAMETERS); \
    __attribute__((noinline)) static long first_##name(SIX_PARAMETERS) \
    { \
        bool is_timed = !this_thread && late_threads_bind(NULL) && waiting_thread() && (when); \
        return (is_timed ? timed_##name : blocking_next(&next_##name))(SIX_ARGUMENTS); \
    } \
    WRAPPER long wrapped_##name(SIX_PARAMETERS) __asm__(#name); \
    WRAPPER long wrapped_##name(SIX_PARAMETERS) \
    { \
        blocking_call *next = atomic_load_explicit(&next_##name.function, memory_order_relaxed); \
        return (!next || (!this_thread && agent.is_late) ? first_##name \
                : waiting_thread() && (when)             ? timed_##name \
                                                         : next)(SIX_ARGUMENTS); \
    } \
    static long timed_##name(SIX_PARAMETERS)

#define WRAP(name, version) WRAP_IF(name, version, true)
