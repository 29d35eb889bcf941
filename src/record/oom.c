#include "record/oom.h"

#include "base/alloc.h"
#include "base/cleanup.h"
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

int64_t oom_kill_count(void)
{
    SCOPED(drop_memory) char *group = find_line("/proc/self/cgroup", "\n0::");
    SCOPED(drop_memory) char *events = alloc_printf("/sys/fs/cgroup%s/memory.events", group ? group : "");
    SCOPED(drop_memory) char *count = find_line(events, "\noom_kill ");
    if (!count)
        count = find_line("/proc/vmstat", "\noom_kill ");
    return count ? strtoll(count, NULL, 10) : 0;
}
