// The wrapper of syscall(), through which Rust, C++ futures, Abseil and TBB reach futexes. The agent's
// own system calls pass through it too.
//
// It times futex waits, follows raw forks and execs, and sees seccomp filters before they are installed. `a`
// to `f` are the system call's arguments.
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "target/agent/processes/raw_processes.h"
#include "target/agent/processes/seccomp.h"
#include "target/agent/waits/waiters.h"
#include "target/agent/waits/wrapper.h"

NEXT_CALL(syscall, NULL);

// An allocator may call before the agent (plait's library in the profiled program) has started, when a
// look-up would call the allocator.
__attribute__((noinline)) static long call_directly(long number, SIX_PARAMETERS)
{
    long result = arch_system_call(number, SIX_ARGUMENTS);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

static system_call *next_call(void)
{
    void *next = atomic_load_explicit(&next_syscall.function, memory_order_relaxed);
    return next ? (system_call *)next : call_directly;
}

__attribute__((noinline)) static long on_futex(long number, SIX_PARAMETERS)
{
    int operation = (int)b & FUTEX_CMD_MASK;
    if (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET || operation == FUTEX_LOCK_PI) {
        struct wait wait = wait_timer_begin(ADDRESS_TARGET(a, WIRE_ON_FUTEX));
        return CALL_AS_WAITER(wait, next_call()(number, SIX_ARGUMENTS));
    }
    if (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET || operation == FUTEX_UNLOCK_PI)
        waiters_before_release((uint64_t)a);
    return next_call()(number, SIX_ARGUMENTS);
}

__attribute__((noinline)) static long on_new_process(long number, SIX_PARAMETERS)
{
    return raw_processes_call(next_call(), number, SIX_ARGUMENTS);
}

__attribute__((noinline)) static long on_seccomp(long number, SIX_PARAMETERS)
{
    seccomp_before_call((uint32_t)a, (uint32_t)b, (uint64_t)c);
    return next_call()(number, SIX_ARGUMENTS);
}

WRAPPER long wrapped_syscall(long number, SIX_PARAMETERS) __asm__("syscall");
WRAPPER long wrapped_syscall(long number, SIX_PARAMETERS)
{
    system_call *call = next_call();
    if (number == SYS_futex && wait_timer_thread())
        call = on_futex;
    else if (raw_processes_follows(number) && agent.started)
        call = on_new_process;
    else if (number == SYS_seccomp)
        call = on_seccomp;
    return call(number, SIX_ARGUMENTS);
}
