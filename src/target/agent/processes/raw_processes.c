#include "target/agent/processes/raw_processes.h"

#include <sched.h>

#include "target/agent/processes/exec.h"

// The start of the kernel's struct clone_args.
struct clone_arguments {
    uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack;
};

// Whether the child has its own copy of our memory, and goes on with the same stack and thread-locals.
static bool is_like_fork(long number, long first, long second)
{
    struct clone_arguments clone = {0};
    if (number == SYS_clone)
        clone = (struct clone_arguments){.flags = (uint64_t)first, .stack = (uint64_t)second};
    if (number == SYS_clone3)
        clone = *(const struct clone_arguments *)first;
    return !(clone.flags & (CLONE_VM | CLONE_SETTLS)) && !clone.stack;
}

long raw_processes_call(system_call *next, long number, SIX_PARAMETERS)
{
    if (number == SYS_execve)
        return exec_raw((const char *)a, (char *const *)b, (char *const *)c);
    if (number == SYS_execveat)
        return exec_raw_at((int)a, (const char *)b, (char *const *)c, (char *const *)d, (int)e);
    bool is_ours = agent_owns_process();
    long result = next(number, SIX_ARGUMENTS);
    if (result == 0 && is_ours && is_like_fork(number, a, b))
        agent_restart_in_child();
    return result;
}
