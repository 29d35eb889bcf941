// What plait's control group, which is the program's too, allows it and has done to it.
#pragma once
#include <stdint.h>

// How many processes the kernel has killed for lack of memory: in the group, or else on the machine.
int64_t cgroup_oom_kills(void);
// The CPUs that it may run on, or fewer under a quota.
int64_t cgroup_cpu_count(void);
// The bytes of memory that it may use; 0 without a limit.
int64_t cgroup_memory_limit(void);
