// Follows the processes and programs that are started through syscall(), past libc's fork and exec.
#pragma once
#include <sys/syscall.h>

#include "common/base/system_call.h"
#include "target/agent/waits/wrapper.h"

typedef long system_call(long number, SIX_PARAMETERS);

static inline bool raw_processes_follows(long number)
{
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
    return number == SYS_clone || number == SYS_clone3 || number == SYS_execve || number == SYS_execveat;
}

// Makes such a call. `next` is libc's syscall().
long raw_processes_call(system_call *next, long number, SIX_PARAMETERS);
