#include "common/base/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/uio.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"

int proc_open(pid_t pid)
{
    SCOPED(drop_memory) char *folder = alloc_printf("/proc/%d", pid);
    return open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

struct proc_text proc_read(int proc_fd, const char *format, ...)
{
    struct proc_text file;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(file.text, sizeof file.text, format, arguments);
    va_end(arguments);
    SCOPED(drop_fd) int fd = openat(proc_fd, file.text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd >= 0 ? read(fd, file.text, sizeof file.text - 1) : 0;
    file.text[MAX(size, 0)] = '\0';
    return file;
}

bool proc_read_whole(int proc_fd, const char *file, buffer *out)
{
    char piece[16 << 10];
    out->count = 0;
    buffer_add(out, "", 0);
    SCOPED(drop_fd) int fd = openat(proc_fd, file, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    for (;;) {
        ssize_t size = read(fd, piece, sizeof piece);
        if (size <= 0)
            return true;
        buffer_add(out, piece, (size_t)size);
    }
}

bool proc_add_file_as_seen(buffer *out, pid_t pid, const char *path, size_t limit)
{
    SCOPED(drop_memory) char *under_its_root = alloc_printf("/proc/%d/root%s", pid, path);
    bool is_reachable = *path == '/' && access(under_its_root, F_OK) == 0;
    return buffer_add_file(out, is_reachable ? under_its_root : path, limit);
}

char *proc_read_link(int proc_fd, const char *link)
{
    char path[PATH_MAX];
    ssize_t size = readlinkat(proc_fd, link, path, sizeof path);
    return alloc_copy(path, (size_t)MAX(size, 0));
}

void proc_list(int proc_fd, const char *folder, id_vec *out)
{
    int fd = openat(proc_fd, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd >= 0 ? fdopendir(fd) : NULL;
    if (!entries) {
        drop_fd(&fd);
        return;
    }
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries))
        if (*entry->d_name >= '0' && *entry->d_name <= '9')
            vec_push(out, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(entries);
}

static const char *after_name(const char *line)
{
    const char *name_end = strrchr(line, ')');
    return name_end ? name_end + strspn(name_end, ") ") : line;
}

uint64_t proc_number(const char *line, int field)
{
    for (line = after_name(line); field > 0 && *line; field--) {
        line += strcspn(line, " ");
        line += *line != '\0';
    }
    return strtoull(line, NULL, 10);
}

char proc_state(const char *stat)
{
    return *after_name(stat);
}

static int64_t ticks_to_ns(uint64_t ticks)
{
    return (int64_t)ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

int64_t proc_time_ns(const char *stat, enum proc_stat_field first)
{
    return ticks_to_ns(proc_number(stat, first) + proc_number(stat, (int)first + 1));
}

int64_t proc_start_unix_ns(const char *stat)
{
    return clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) +
           ticks_to_ns(proc_number(stat, PROC_START_TICKS) + 1); // the kernel rounds down
}

const char *proc_status_field(const char *status, const char *name)
{
    size_t length = strlen(name);
    for (const char *line = status; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return "";
}

// If the main thread has exited while others run on, the state is 'Z' too.
bool proc_is_zombie(int proc_fd)
{
    struct proc_text stat = proc_read(proc_fd, "stat");
    return proc_state(stat.text) == 'Z' && proc_number(stat.text, PROC_THREADS) <= 1;
}

bool proc_has_ended(int proc_fd)
{
    return faccessat(proc_fd, "stat", F_OK, 0) != 0 || proc_is_zombie(proc_fd);
}

size_t proc_read_memory(pid_t pid, uint64_t address, void *out, size_t size)
{
    ssize_t copied =
        process_vm_readv(pid, &(struct iovec){out, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
    return (size_t)MAX(copied, 0);
}
