#include "common/base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"

// The caller frees the name. Hosts that share a folder may have the same pids, so the time is in the name
// too.
static char *hidden_name_beside(const char *path)
{
    return alloc_printf("%.*s.plait-%d-%" PRId64, (int)(text_file_name(path) - path), path, getpid(),
                        clock_now_ns());
}

// No signal but SIGKILL may end plait while a hidden name exists.
static sigset_t block_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static void restore_signals(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

bool draft_open(const char *path, mode_t mode, int *fd, struct error *err)
{
    SCOPED(drop_memory) char *folder = alloc_printf("%.*s.", (int)(text_file_name(path) - path), path);
    *fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (*fd >= 0)
        return true;
    // Some file systems, such as NFS, make only files with names.
    SCOPED(restore_signals) __attribute__((unused)) sigset_t before = block_signals();
    SCOPED(drop_memory) char *hidden = hidden_name_beside(path);
    *fd = open(hidden, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (*fd < 0)
        return error_set(err, "%s", strerror(errno));
    unlink(hidden);
    return true;
}

// These two set errno if they fail.
static bool link_as(int fd, const char *path)
{
    SCOPED(drop_memory) char *source = alloc_printf("/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static bool copy_as(int fd, const char *path)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    int copy = open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, status.st_mode & 0777);
    if (copy < 0)
        return false;
    off_t offset = 0;
    ssize_t step;
    do
        step = sendfile(copy, fd, &offset, 1 << 30);
    while (step > 0);
    return close(copy) == 0 && step == 0;
}

bool draft_publish(int fd, const char *path, struct error *err)
{
    if (link_as(fd, path))
        return true;
    // linkat() cannot replace a file, nor link one that was unlinked. So this makes a hidden file and renames
    // it.
    SCOPED(restore_signals) __attribute__((unused)) sigset_t before = block_signals();
    SCOPED(drop_memory) char *hidden = hidden_name_beside(path);
    if ((link_as(fd, hidden) || copy_as(fd, hidden)) && rename(hidden, path) == 0)
        return true;
    error_set(err, "%s", strerror(errno));
    unlink(hidden);
    return false;
}
