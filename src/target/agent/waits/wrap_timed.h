// Macros for wrappers of libc's blocking calls that do nothing but time the call. The "target" says what the
// call waits for, `a` is its first argument, and NEXT_SAMPLED calls the real function.
#pragma once
#include "target/agent/waits/wrapper.h"

#define TIMED_BY(call_next, name, when, ...) \
    WRAP_IF(name, NULL, when) \
    { \
        struct wait wait = wait_timer_begin_for_caller(__builtin_return_address(0), __VA_ARGS__); \
        long result = call_next(name); \
        wait_timer_end(&wait); \
        return result; \
    }

#define TIMED_IF(name, when, ...) TIMED_BY(NEXT_SAMPLED, name, when, __VA_ARGS__)
#define TIMED(name, target) TIMED_IF(name, true, target)
// For a call that does much work of its own in user mode.
#define TIMED_WITH_USER_WORK(name, target) TIMED_BY(NEXT_SAMPLED_WITH_USER_WORK, name, true, target)

#define ON(kind) ((struct wire_target){.object = (kind)})
#define ON_TEXT(kind, text) ((struct wire_target){.address = (uint64_t)(text), .object = (kind)})

// For a call that takes a descriptor first. In a run of short calls, wait_timer_leave_open notes only the
// start, and the wrapper makes a tail call.
#define ON_FIRST_ARGUMENT(name) \
    TIMED_IF(name, !wait_timer_leave_open(__builtin_return_address(0), (int)a, SAMPLED_FUNCTION(name)), \
             DESCRIPTOR_TARGET(a))
