// Calls syscall() with each argument widened to a whole word. An int that is passed on the stack would leave
// the upper half undefined. SIGNAL-SAFE.
#pragma once
#include <sys/syscall.h>
#include <unistd.h>

// Older headers lack these, whose numbers are the same on both architectures.
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

#define SYSTEM_CALL(...) SYSTEM_CALL_OF_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_OF_SIX(number, a, b, c, d, e, f, ...) \
    syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
