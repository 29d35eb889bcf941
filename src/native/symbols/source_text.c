#include "native/symbols/source_text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"
#include "common/base/text.h"
#include "native/symbols/source_encoding.h"

enum { LARGEST_FILE = 16 << 20 };

static bool is_text(buffer *bytes)
{
    return strlen(buffer_text(bytes)) == bytes->count;
}

static bool read_text_file(const char *path, buffer *out)
{
    out->count = 0;
    return buffer_add_file(out, path, LARGEST_FILE) && is_text(out);
}

int source_text_open_root(int proc_fd)
{
    struct stat ours, theirs;
    bool same_root = stat("/", &ours) == 0 && fstatat(proc_fd, "root", &theirs, 0) == 0 &&
                     ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    bool same_mounts = stat("/proc/self/ns/mnt", &ours) == 0 && fstatat(proc_fd, "ns/mnt", &theirs, 0) == 0 &&
                       ours.st_ino == theirs.st_ino;
    return same_root && same_mounts ? -1 : openat(proc_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int source_text_open(int root_fd, const char *path)
{
    if (*path != '/')
        return -1;
    if (root_fd < 0)
        return open(path, O_PATH | O_CLOEXEC);
    // A link in a container leads to that container's files, not to ours.
    const uint64_t in_root = 0x10, how[] = {O_PATH | O_CLOEXEC, 0, in_root};
    int fd = (int)SYSTEM_CALL(SYS_openat2, root_fd, path, how, sizeof how);
    if (fd < 0 && errno == ENOSYS)
        fd = openat(root_fd, path + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd;
}

// Opens the file at `path`, or else the archive that holds it. `*member` is NULL in the first case.
static int open_file_or_archive(int root_fd, const char *path, const char **member)
{
    int fd = source_text_open(root_fd, path);
    *member = fd < 0 ? source_archive_member(root_fd, path) : NULL;
    if (!*member)
        return fd;
    SCOPED(drop_memory) char *archive = alloc_copy(path, (size_t)(*member - 1 - path));
    return source_text_open(root_fd, archive);
}

static bool read_in_place(struct source_places *places, const char *path, buffer *out)
{
    const char *member;
    SCOPED(drop_fd) int fd = open_file_or_archive(places->root_fd, path, &member);
    if (fd < 0)
        return false;
    if (member)
        return source_archive_read(&places->archives, fd, member, LARGEST_FILE, out) && is_text(out);
    SCOPED(drop_memory) char *opened = alloc_printf("/proc/self/fd/%d", fd);
    return read_text_file(opened, out);
}

static bool find_and_read(struct source_places *places, const char *path, buffer *out)
{
    if (read_in_place(places, path, out))
        return true;
    for (const char *end = path; end; end = strchr(end + 1, '/')) {
        vec_each (folder, places->search_dirs) {
            SCOPED(drop_memory) char *candidate = alloc_printf("%s/%s", *folder, end);
            if (read_text_file(candidate, out))
                return true;
        }
    }
    return false;
}

void source_text_normalize_line_ends(buffer *text)
{
    char *to = text->at;
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *from = text->at;
    if (text_starts_with(from, byte_order_mark))
        from += strlen(byte_order_mark);
    for (; *from; from++) {
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    }
    *to = '\0';
    text->count = (size_t)(to - text->at);
}

bool source_text_read(struct source_places *places, const char *path, buffer *out)
{
    if (!*path || !find_and_read(places, path, out))
        return false;
    source_text_normalize_line_ends(out);
    source_encoding_decode(out);
    return true;
}

bool source_text_was_edited(const struct source_places *places, const char *path, int64_t since_unix_ns)
{
    const char *member;
    SCOPED(drop_fd) int fd = open_file_or_archive(places->root_fd, path, &member);
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &status) != 0)
        return false;
    int64_t written_ns = status.stx_mtime.tv_sec * SECOND + status.stx_mtime.tv_nsec;
    int64_t created_ns = status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec;
    bool is_old = status.stx_mask & STATX_BTIME && created_ns < since_unix_ns - clock_tick_ns();
    bool generated = !is_old && (strstr(path, "/tmp/") || strstr(path, "cache"));
    // A file server's clock may be ahead of ours.
    return written_ns > since_unix_ns && written_ns < clock_read_ns(CLOCK_REALTIME) && !generated;
}
