#include "store/file/sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"

#define TIMEOUT_NS (10 * SECOND)
enum { PAUSE_US = 30000, CHANGE_COUNTER_AT = 24, ZFS_MAGIC = 0x2fc12fc1 };

enum sharing sharing_of(const char *path)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,      ZFS_MAGIC,       TMPFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC, RAMFS_MAGIC};
    struct statfs system;
    SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fcntl(fd, F_GETLK, &(struct flock){.l_type = F_RDLCK, .l_len = 1}) != 0)
        return SHARING_UNLOCKED;
    for (size_t i = 0; i < COUNT_OF(local); i++)
        if (fstatfs(fd, &system) == 0 && (uint32_t)system.f_type == local[i])
            return SHARING_LOCKED;
    return SHARING_DOUBTFUL;
}

// SQLite follows links.
static char *journal_of(const char *path)
{
    SCOPED(drop_memory) char *real = realpath(path, NULL);
    return alloc_printf("%s-journal", real ? real : path);
}

bool sharing_has_journal(const char *path)
{
    SCOPED(drop_memory) char *journal = journal_of(path);
    return access(journal, F_OK) == 0;
}

void sharing_remove_journal(const char *path)
{
    SCOPED(drop_memory) char *journal = journal_of(path);
    unlink(journal);
}

// What tells that a file has changed. All zeros for a file that is not there. It has no padding.
struct stamp {
    int64_t size, modified_s, modified_ns;
    char start[CHANGE_COUNTER_AT + 8]; // a result counts its commits there, and a journal has a random number
};

// NFS asks its server anew when a file is opened.
static struct stamp stamp_of(const char *path)
{
    struct stamp stamp = {0};
    struct stat status;
    SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && fstat(fd, &status) == 0 && read(fd, stamp.start, sizeof stamp.start) >= 0) {
        stamp.size = status.st_size;
        stamp.modified_s = status.st_mtim.tv_sec;
        stamp.modified_ns = status.st_mtim.tv_nsec;
    }
    return stamp;
}

// A file that is not there gives an empty copy.
static bool copy_file(const char *from, const char *to, struct error *err)
{
    SCOPED(drop_fd) int sink = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (sink < 0)
        return error_from_errno(err, "cannot create %s", to);
    SCOPED(drop_fd) int source = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t step = source;
    if (source >= 0) {
        do
            step = sendfile(sink, source, NULL, 1 << 30);
        while (step > 0);
    }
    return !step || errno == ENOENT || errno == ESTALE ||
           error_from_errno(err, "cannot copy %s to %s, a place that TMPDIR can change", from, to);
}

// A commit has a journal from before its first change until after its last.
bool sharing_copy(const char *path, const char *copy_path, struct error *err)
{
    SCOPED(drop_memory) char *journal = journal_of(path), *journal_copy = journal_of(copy_path);
    for (int64_t deadline_ns = clock_now_ns() + TIMEOUT_NS; clock_now_ns() < deadline_ns; usleep(PAUSE_US)) {
        const struct stamp before[] = {stamp_of(path), stamp_of(journal)};
        if (!copy_file(path, copy_path, err) || !copy_file(journal, journal_copy, err))
            return false;
        const struct stamp journal_after = stamp_of(journal), after[] = {stamp_of(path), journal_after};
        if (memcmp(before, after, sizeof before) == 0)
            return true;
    }
    return error_set(err, "it changes faster than it can be copied from this file system; read it when the "
                          "recording has ended, or keep it small with --keep-last");
}
