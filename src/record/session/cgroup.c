#include "record/session/cgroup.h"

#include <sched.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

enum { LARGEST_FILE = 16 << 20 };

// A group's folder, which can be moved up as far as the mount that shows it.
struct folder {
    char *path; // NULL if the group cannot be seen
    size_t mount_length;
    bool is_v1;
};

static void folder_fini(struct folder *folder)
{
    free(folder->path);
}

// Fails at the top.
static bool move_up(struct folder *folder)
{
    char *slash = strrchr(folder->path + folder->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

void cgroups_init(struct cgroups *groups, pid_t pid)
{
    SCOPED(drop_memory) char *path = alloc_printf("/proc/%d/cgroup", pid ? pid : getpid());
    *groups = (struct cgroups){0};
    buffer_add_file(&groups->membership, path, LARGEST_FILE);
    buffer_add_file(&groups->mounts, "/proc/self/mountinfo", LARGEST_FILE);
}

void cgroups_fini(struct cgroups *groups)
{
    vec_fini(&groups->membership);
    vec_fini(&groups->mounts);
}

// Whether a list such as "cpu,cpuacct" has the word.
static bool list_contains(const char *list, const char *word)
{
    SCOPED(drop_memory) char *copy = alloc_printf("%s", list);
    for (char *rest = copy; rest;)
        if (strcmp(strsep(&rest, ","), word) == 0)
            return true;
    return false;
}

// The path of the group that has this controller, or NULL. The lines are "NUMBER:CONTROLLERS:GROUP", and that
// of cgroup v2 has no controllers.
static char *find_group(struct cgroups *groups, const char *controller)
{
    SCOPED(drop_memory) char *copy = alloc_printf("%s", buffer_text(&groups->membership));
    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, "\n");
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && list_contains(controllers, controller))
            return alloc_printf("%s", line);
    }
    return NULL;
}

// The kernel writes a space or a backslash in a mount's path as a backslash and three octal digits.
static void unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; out++) {
        bool is_escape = *in == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(is_escape ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += is_escape ? 4 : 1;
    }
    *out = '\0';
}

// A mount may show only a part of the tree, as in a container. This is the rest of the group's path below
// that part's root, or NULL if it lies elsewhere.
static const char *path_below(const char *root, const char *group)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    bool is_inside = strncmp(group, root, length) == 0 && (!group[length] || group[length] == '/');
    return is_inside && !text_starts_with(group + length, "/..") ? group + length : NULL;
}

static struct folder find_folder(struct cgroups *groups, const char *controller)
{
    SCOPED(drop_memory) char *group = find_group(groups, controller);
    struct folder folder = {.is_v1 = group != NULL};
    group = group ? group : find_group(groups, "");
    SCOPED(drop_memory) char *copy = alloc_printf("%s", buffer_text(&groups->mounts));
    for (char *rest = copy; rest && group && !folder.path;) {
        const char *line = strsep(&rest, "\n");
        SCOPED(drop_memory) char *root = NULL, *mount = NULL, *type = NULL, *options = NULL;
        const char *second_half = strstr(line, " - ");
        if (!second_half || sscanf(line, "%*s %*s %*s %ms %ms", &root, &mount) != 2 ||
            sscanf(second_half, " - %ms %*s %ms", &type, &options) != 2)
            continue;
        unescape(root);
        unescape(mount);
        bool has_controller = folder.is_v1 ? strcmp(type, "cgroup") == 0 && list_contains(options, controller)
                                           : strcmp(type, "cgroup2") == 0;
        const char *below = has_controller ? path_below(root, group) : NULL;
        folder.path = below ? alloc_printf("%s%s", mount, below) : NULL;
        folder.mount_length = strlen(mount);
    }
    return folder;
}

// A file's first or second word. It is 0 if the file is missing, or the word is no number, such as "max".
static int64_t read_number(const struct folder *folder, const char *name, int word)
{
    SCOPED(drop_memory) char *path = alloc_printf("%s/%s", folder->path, name);
    SCOPED(drop_vec) buffer text = {0};
    buffer_add_file(&text, path, LARGEST_FILE);
    const char *start = buffer_text(&text);
    return strtoll(word ? start + strcspn(start, " ") : start, NULL, 10);
}

// For both, 0 is no limit.
static int64_t stricter(int64_t limit, int64_t other)
{
    return !limit || (other && other < limit) ? other : limit;
}

int64_t cgroups_cpu_quota(struct cgroups *groups)
{
    SCOPED(folder_fini) struct folder folder = find_folder(groups, "cpu");
    int64_t cpus = 0;
    for (bool has_more = folder.path != NULL; has_more; has_more = move_up(&folder)) {
        int64_t quota_us = read_number(&folder, folder.is_v1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
        int64_t period_us =
            folder.is_v1 ? read_number(&folder, "cpu.cfs_period_us", 0) : read_number(&folder, "cpu.max", 1);
        if (quota_us > 0 && period_us > 0)
            cpus = stricter(cpus, (quota_us - 1) / period_us + 1);
    }
    return cpus;
}

// In cgroup v1 a huge number stands for no limit.
int64_t cgroups_memory_limit(struct cgroups *groups)
{
    SCOPED(folder_fini) struct folder folder = find_folder(groups, "memory");
    int64_t bytes = 0;
    for (bool has_more = folder.path != NULL; has_more; has_more = move_up(&folder)) {
        int64_t limit = read_number(&folder, folder.is_v1 ? "memory.limit_in_bytes" : "memory.max", 0);
        if (limit > 0 && limit < INT64_C(1) << 56)
            bytes = stricter(bytes, limit);
    }
    return bytes;
}

// A group for which the controller is not enabled is counted in the nearest above it for which it is.
char *cgroups_find_oom_counter(struct cgroups *groups)
{
    SCOPED(folder_fini) struct folder folder = find_folder(groups, "memory");
    for (bool has_more = folder.path != NULL; has_more; has_more = move_up(&folder)) {
        SCOPED(drop_memory)
        char *path =
            alloc_printf("%s/%s", folder.path, folder.is_v1 ? "memory.oom_control" : "memory.events");
        if (access(path, R_OK) == 0)
            return MOVE(path);
    }
    return alloc_printf("/proc/vmstat");
}

int64_t cgroup_read_oom_kills(const char *counter_path)
{
    static const char label[] = "\noom_kill ";
    SCOPED(drop_vec) buffer text = {0};
    buffer_add_file(&text, counter_path, LARGEST_FILE);
    const char *line = strstr(buffer_text(&text), label);
    return line ? strtoll(line + strlen(label), NULL, 10) : 0;
}

int64_t cgroup_cpu_count(pid_t pid)
{
    cpu_set_t allowed[8];
    int64_t count = sched_getaffinity(pid, sizeof allowed, allowed) == 0
                        ? CPU_COUNT_S(sizeof allowed, allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    SCOPED(cgroups_fini) struct cgroups groups;
    cgroups_init(&groups, pid);
    return MAX(stricter(count, cgroups_cpu_quota(&groups)), 1);
}

int64_t cgroup_memory_limit(pid_t pid)
{
    SCOPED(cgroups_fini) struct cgroups groups;
    cgroups_init(&groups, pid);
    return cgroups_memory_limit(&groups);
}
