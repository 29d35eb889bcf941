// Wrappers that time the calls which look up hosts, users and groups. Those may ask a server from inside
// libc, where no other wrapper sees it. `a` is a call's first argument. A call is `clashing` if a library has
// given its name to an unrelated function, and is then passed on untimed.
#include "target/agent/waits/wrap_timed.h"

typedef long long_call(SIX_PARAMETERS, long g, long h);

#define BY_NAME(name) TIMED_WITH_USER_WORK(name, ON_TEXT(WIRE_ON_LOOKUP, a))
#define BY_NUMBER(name) TIMED_WITH_USER_WORK(name, ON(WIRE_ON_LOOKUP))

// For the few that take seven or eight arguments.
#define LONG_LOOKUP(name, text) \
    NEXT_CALL(name, NULL); \
    WRAPPER long wrapped_##name(SIX_PARAMETERS, long g, long h) __asm__(#name); \
    WRAPPER long wrapped_##name(SIX_PARAMETERS, long g, long h) \
    { \
        long_call *next = (long_call *)(void *)wrapper_next(&next_##name); \
        if (!wait_timer_thread() || next_##name.clashing) \
            return next(SIX_ARGUMENTS, g, h); \
        struct wait wait = wait_timer_begin(ON_TEXT(WIRE_ON_LOOKUP, text)); \
        long result = next(SIX_ARGUMENTS, g, h); \
        wait_timer_end(&wait); \
        return result; \
    }

// clang-format off
BY_NAME(getaddrinfo) BY_NAME(gethostbyname) BY_NAME(gethostbyname2) BY_NAME(gethostbyname_r)
BY_NUMBER(gethostbyaddr)
LONG_LOOKUP(gethostbyname2_r, a) LONG_LOOKUP(gethostbyaddr_r, 0) LONG_LOOKUP(getnameinfo, 0)

BY_NAME(getpwnam) BY_NAME(getpwnam_r) BY_NAME(getgrnam) BY_NAME(getgrnam_r) BY_NAME(getgrouplist)
BY_NUMBER(getpwuid) BY_NUMBER(getpwuid_r) BY_NUMBER(getgrgid) BY_NUMBER(getgrgid_r)
