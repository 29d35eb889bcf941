#include "record/session/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>

#include "common/base/cleanup.h"

void descriptors_reserve_standard(void)
{
    int fd;
    do {
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    drop_fd(&fd);
}

// Those that plait opened itself are all close-on-exec, and inherited ones cannot be.
static void close_descriptors(int lowest, int kept, bool only_inherited)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] == '.' || fd < lowest || fd == kept || fd == dirfd(folder))
            continue;
        if (!only_inherited || !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
            close(fd);
    }
    closedir(folder);
}

void descriptors_close_inherited(void)
{
    SCOPED(drop_fd) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
    }
    close_descriptors(STDERR_FILENO + 1, -1, true);
}

void descriptors_close_all_but(int kept)
{
    close_descriptors(0, kept, false);
}
