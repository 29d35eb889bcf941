// Reads a process's CPU quota, memory limit and out-of-memory kills from its control groups, v1 or v2. A pid
// of 0 is plait itself, whose groups a program that it starts is in too.
#pragma once
#include <stdint.h>
#include <sys/types.h>

#include "common/base/buffer.h"

// Which groups a process is in, and where plait can see them.
struct cgroups {
    buffer membership; // the text of /proc/PID/cgroup
    buffer mounts;     // the text of /proc/self/mountinfo
};

void cgroups_init(struct cgroups *groups, pid_t pid);
void cgroups_fini(struct cgroups *groups);

// These two go by the strictest of the group and those above it, and are 0 without a limit.
int64_t cgroups_cpu_quota(struct cgroups *groups); // in CPUs, rounded up
int64_t cgroups_memory_limit(struct cgroups *groups);
// The file that counts the group's kills for lack of memory, which the caller frees. It is the machine's
// only if no memory controller is in use.
char *cgroups_find_oom_counter(struct cgroups *groups);
int64_t cgroup_read_oom_kills(const char *counter_path);

// The CPUs that it may run on, or fewer under a quota.
int64_t cgroup_cpu_count(pid_t pid);
// The bytes of memory that it may use; 0 without a limit.
int64_t cgroup_memory_limit(pid_t pid);
