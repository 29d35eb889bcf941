#include "record/cgroup.h"

#include <sched.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/numbers.h"
#include "base/text.h"

enum { LARGEST_FILE = 1 << 20 };

// What follows `label` at the start of a line of the file; NULL if there is no such line.
static char *find_line(const char *path, const char *label)
{
    SCOPED(drop_vec) buffer text = {0};
    buffer_add_text(&text, "\n");
    const char *line = buffer_add_file(&text, path, LARGEST_FILE) ? strstr(text.at, label) : NULL;
    return line ? alloc_copy(line + strlen(label), strcspn(line + strlen(label), "\n")) : NULL;
}

static char *find_group(pid_t pid, const char *label)
{
    SCOPED(drop_memory) char *path = alloc_printf("/proc/%d/cgroup", pid ? pid : getpid());
    return find_line(path, label);
}

int64_t cgroup_oom_kills(void)
{
    SCOPED(drop_memory) char *group = find_group(0, "\n0::");
    SCOPED(drop_memory) char *events = alloc_printf("/sys/fs/cgroup%s/memory.events", group ? group : "");
    SCOPED(drop_memory) char *count = find_line(events, "\noom_kill ");
    if (!count)
        count = find_line("/proc/vmstat", "\noom_kill ");
    return count ? strtoll(count, NULL, 10) : 0;
}

// A quota of "max" or -1 is none.
static int64_t within_quota(int64_t count, const char *quota, const char *period)
{
    int64_t quota_us = quota ? strtoll(quota, NULL, 10) : 0,
            period_us = period ? strtoll(period, NULL, 10) : 0;
    return quota_us > 0 && period_us > 0 ? MIN(count, (quota_us + period_us - 1) / period_us) : count;
}

int64_t cgroup_cpu_count(pid_t pid)
{
    cpu_set_t allowed[8];
    int64_t count = sched_getaffinity(pid, sizeof allowed, allowed) == 0
                        ? CPU_COUNT_S(sizeof allowed, allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    SCOPED(drop_memory) char *group = find_group(pid, "\n0::");
    for (char *end = group ? group + strlen(group) : NULL; end; end = strrchr(group, '/')) {
        *end = '\0';
        SCOPED(drop_memory) char *path = alloc_printf("/sys/fs/cgroup%s/cpu.max", group);
        SCOPED(drop_memory) char *limit = find_line(path, "\n");
        count = within_quota(count, limit, limit ? strchr(limit, ' ') : NULL);
    }
    SCOPED(drop_memory) char *quota = find_line("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "\n");
    SCOPED(drop_memory) char *period = find_line("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "\n");
    return MAX(within_quota(count, quota, period), 1);
}

// No limit is "max", or in the first version of control groups a huge number.
static int64_t within_limit(int64_t bytes, const char *path)
{
    SCOPED(drop_memory) char *text = find_line(path, "\n");
    int64_t limit = text ? strtoll(text, NULL, 10) : 0;
    return limit > 0 && limit < INT64_C(1) << 56 && (!bytes || limit < bytes) ? limit : bytes;
}

int64_t cgroup_memory_limit(pid_t pid)
{
    int64_t bytes = within_limit(0, "/sys/fs/cgroup/memory/memory.limit_in_bytes");
    SCOPED(drop_memory) char *group = find_group(pid, "\n0::");
    SCOPED(drop_memory) char *old_group = find_group(pid, ":memory:");
    char *name = old_group ? old_group : group;
    for (char *end = name ? name + strlen(name) : NULL; end; end = strrchr(name, '/')) {
        *end = '\0';
        SCOPED(drop_memory)
        char *path = old_group ? alloc_printf("/sys/fs/cgroup/memory%s/memory.limit_in_bytes", name)
                               : alloc_printf("/sys/fs/cgroup%s/memory.max", name);
        bytes = within_limit(bytes, path);
    }
    return bytes;
}
