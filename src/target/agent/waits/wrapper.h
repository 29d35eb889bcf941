// The macros that define wrappers of libc's functions, such as those in the wrap_*.c files. Each such
// function takes at most six integers or pointers and returns one, so a wrapper passes six registers on,
// whatever the prototype says.
//
// Allocators take locks before anything has been set up, so a wrapper must not start the agent (plait's
// library in the profiled program).
#pragma once
#include "target/agent/core/agent.h"
#include "target/agent/inject/existing_threads.h"
#include "target/agent/waits/wait_timer.h"

#define SIX_PARAMETERS long a, long b, long c, long d, long e, long f
#define SIX_ARGUMENTS a, b, c, d, e, f

typedef long libc_function(SIX_PARAMETERS);

// A function whose name only clashes with libc's (see name_clash.h) can have any prototype. So it is jumped
// to, which leaves the arguments on the stack in place, and with every register that can hold one. The `...`
// makes x86-64 count the floating ones.
#ifdef __aarch64__
#define INTEGER_PARAMETERS SIX_PARAMETERS, long g, long h
#define INTEGER_ARGUMENTS SIX_ARGUMENTS, g, h
#else
#define INTEGER_PARAMETERS SIX_PARAMETERS
#define INTEGER_ARGUMENTS SIX_ARGUMENTS
#endif
#define ALL_PARAMETERS \
    INTEGER_PARAMETERS, double r, double s, double t, double u, double v, double w, double x, double y
#define ALL_ARGUMENTS INTEGER_ARGUMENTS, r, s, t, u, v, w, x, y

typedef long any_call(long first, ...);

// On x86-64 the condition variable's functions have an older, incompatible version.
#ifdef __x86_64__
#define CONDITION_VERSION "GLIBC_2.3.2"
#else
#define CONDITION_VERSION NULL
#endif

// The real function behind a wrapper, which is the next definition of its name. `clashing` is set in place of
// `function` if that definition is an unrelated function. A "wait" is a blocking call that the agent times.
struct next_call {
    const char *name, *version;
    bool is_only_for_waits;
    bool is_in_glibc; // else it is another library's wrapper, which may do much before it enters the kernel
    // At most one of these two is set.
    libc_function *_Atomic function;
    any_call *_Atomic clashing;
};

// All are looked up as the agent starts, since a signal handler may be the first to call one.
#define LIST_NEXT_CALL(symbol, ...) \
    static struct next_call next_##symbol = {.name = #symbol, __VA_ARGS__}; \
    __attribute__((section("plait_next_calls"), used)) static struct next_call *const listed_##symbol = \
        &next_##symbol
#define NEXT_CALL(symbol, its_version) \
    LIST_NEXT_CALL(symbol, .version = (its_version), .is_only_for_waits = true)

void wrapper_resolve_all(void);
// The function behind the wrapper of this name, if that wrapper serves only to record waits; else NULL. Call
// wrapper_resolve_all first.
libc_function *wrapper_find_next(const char *name);
libc_function *wrapper_resolve(struct next_call *call);

static inline libc_function *wrapper_next(struct next_call *call)
{
    libc_function *function = atomic_load_explicit(&call->function, memory_order_relaxed);
    return __builtin_expect(function != NULL, true) ? function : wrapper_resolve(call);
}

// In a wrapper's body, calls the function behind the wrapper with the same arguments.
#define NEXT(name) wrapper_next (&next_##name)(SIX_ARGUMENTS)

// The same for a call whose time is nearly all in the kernel, so that the wrapper may take a CPU sample of
// it. The calling thread must record its waits.
#define NEXT_SAMPLED(name) NEXT_SAMPLED_BY(call_sampler_call, name)
// And for one that also does much work in user mode.
#define NEXT_SAMPLED_WITH_USER_WORK(name) NEXT_SAMPLED_BY(call_sampler_call_with_user_work, name)

#define NEXT_SAMPLED_BY(sampler, name) \
    (call_sampler_is_on(this_thread) && next_##name.is_in_glibc \
         ? sampler(SIX_ARGUMENTS, wrapper_next(&next_##name)) \
         : NEXT(name))

// The address of that function if the wrapper may sample it, and else 0.
#define SAMPLED_FUNCTION(name) (next_##name.is_in_glibc ? (uint64_t)next_##name.function : 0)

// The exported function: a test and a jump, to the body if `when` holds and else to the next call. While
// `is_unusual` holds, or the next call is unknown or has a clashing name, it takes a slower way, which asks
// `when_unusual` instead.
#define ENTRY(name, when, is_unusual, when_unusual) \
    __attribute__((noinline)) static long body_of_##name(SIX_PARAMETERS); \
    __attribute__((noinline)) static long unusual_##name(ALL_PARAMETERS) \
    { \
        libc_function *next = wrapper_next(&next_##name); \
        if (next_##name.clashing) \
            return next_##name.clashing(ALL_ARGUMENTS); \
        return ((when_unusual) ? body_of_##name : next)(SIX_ARGUMENTS); \
    } \
    WRAPPER long wrapped_##name(ALL_PARAMETERS) __asm__(#name); \
    WRAPPER long wrapped_##name(ALL_PARAMETERS) \
    { \
        libc_function *next = atomic_load_explicit(&next_##name.function, memory_order_relaxed); \
        if (__builtin_expect(!next || (is_unusual), false)) \
            return unusual_##name(ALL_ARGUMENTS); \
        return ((when) ? body_of_##name : next)(SIX_ARGUMENTS); \
    } \
    static long body_of_##name(SIX_PARAMETERS)

// Defines a wrapper. Its body follows, has the parameters a to f, and runs only if the calling thread records
// its waits and `when` holds.
#define WRAP_IF(name, version, when) \
    NEXT_CALL(name, version); \
    ENTRY(name, wait_timer_thread() && (when), !this_thread && agent.is_injected_mid_run, \
          !this_thread && existing_threads_set_this_thread(NULL) && wait_timer_thread() && (when))

#define WRAP(name, version) WRAP_IF(name, version, true)

// The same for a call in which threads wait for work, and which no signal handler may make. A thread whose
// start the agent has missed is profiled from its first such call on.
#define WRAP_AND_ADOPT(name, version) \
    NEXT_CALL(name, version); \
    ENTRY(name, wait_timer_thread(), !this_thread, \
          !this_thread && wrapper_adopt_thread() && wait_timer_thread())

static inline struct agent_thread *wrapper_adopt_thread(void)
{
    return agent.is_injected_mid_run ? existing_threads_set_this_thread(NULL) : thread_adopt_if_unknown();
}

// As WRAP_IF, for a call that is wrapped whether or not waits are recorded.
#define INTERCEPT_IF(name, when) \
    LIST_NEXT_CALL(name, .is_only_for_waits = false); \
    ENTRY(name, when, false, when)

#define INTERCEPT(name) INTERCEPT_IF(name, true)
