// Wrappers that time the calls which wait for child processes. They also report a child that was killed, as
// for lack of memory, since only its parent learns of that. In a wrapper, `a` to `f` are the call's
// arguments, and NEXT calls the real function.
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "target/agent/core/channel.h"
#include "target/agent/waits/wrapper.h"

static struct wire_target on_child(pid_t pid)
{
    return (struct wire_target){(uint64_t)MAX(pid, 0), (uint64_t)MAX(pid, 0), WIRE_ON_CHILD};
}

// These two give the child if SIGKILL ended it, and else 0.
static pid_t killed_by_status(long result, long status)
{
    if ((int)result <= 0 || !status)
        return 0;
    int code = *(const int *)status;
    return WIFSIGNALED(code) && WTERMSIG(code) == SIGKILL ? (pid_t)result : 0;
}

static pid_t killed_by_info(long result, long address)
{
    const siginfo_t *info = (const siginfo_t *)address;
    return (int)result == 0 && info && info->si_code == CLD_KILLED && info->si_status == SIGKILL
               ? info->si_pid
               : 0;
}

#define CHILD(name, pid, killed) \
    INTERCEPT(name) \
    { \
        struct wait wait = wait_timer_thread() \
                               ? wait_timer_begin_for_caller(__builtin_return_address(0), on_child(pid)) \
                               : (struct wait){0}; \
        long result = NEXT(name); \
        if ((int)result > 0) \
            wait.target = on_child((int)result); \
        if (wait.self) \
            wait_timer_end(&wait); \
        if (killed) \
            channel_send(WIRE_CHILD_KILLED, &(struct wire_child_killed){clock_now_ns(), killed}, \
                         sizeof(struct wire_child_killed)); \
        return result; \
    }

// clang-format off
CHILD(wait, 0, killed_by_status(result, a))
CHILD(waitpid, (int)a, killed_by_status(result, b))
CHILD(wait3, 0, killed_by_status(result, a))
CHILD(wait4, (int)a, killed_by_status(result, b))
CHILD(waitid, (int)a == P_PID ? (int)b : 0, killed_by_info(result, c))
