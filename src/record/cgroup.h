// What a process's control group allows it and has done to it. A pid of 0 is plait, whose group a program
// that it starts is in too.
#pragma once
#include <stdint.h>
#include <sys/types.h>

// How many processes the kernel has killed for lack of memory: in the group, or else on the machine.
int64_t cgroup_oom_kills(void);
// The CPUs that it may run on, or fewer under a quota.
int64_t cgroup_cpu_count(pid_t pid);
// The bytes of memory that it may use; 0 without a limit.
int64_t cgroup_memory_limit(pid_t pid);
