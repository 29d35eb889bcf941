#include "common/wire/title.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/system_call.h"

// `out` is all zeros, and keeps a NUL at its end.
static void read_start(int folder_fd, const char *path, char *out, size_t room)
{
    long fd = SYSTEM_CALL(SYS_openat, folder_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    SYSTEM_CALL(SYS_read, fd, out, room - 1);
    SYSTEM_CALL(SYS_close, fd);
}

static bool read_files(int folder_fd, const char *comm, const char *cmdline, struct wire_title *out)
{
    *out = (struct wire_title){0};
    read_start(folder_fd, comm, out->kernel_name, sizeof out->kernel_name);
    read_start(folder_fd, cmdline, out->first_word, sizeof out->first_word);
    size_t length = strlen(out->kernel_name);
    if (length && out->kernel_name[length - 1] == '\n')
        out->kernel_name[length - 1] = '\0';
    return *out->first_word != '\0';
}

bool wire_title_read(int proc_fd, struct wire_title *out)
{
    return read_files(proc_fd, "comm", "cmdline", out);
}

bool wire_title_read_own(struct wire_title *out)
{
    return read_files(AT_FDCWD, "/proc/self/comm", "/proc/self/cmdline", out);
}
