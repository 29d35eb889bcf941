// This is a "VFS" of SQLite's, in which a database's name ends in the number of its descriptor.
#include "store/file/by_descriptor.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

struct open_file {
    sqlite3_file base;
    int fd;
};

static int fd_of(sqlite3_file *file)
{
    return ((struct open_file *)file)->fd;
}

static int read_at(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    ssize_t got = pread(fd_of(file), bytes, (size_t)size, offset);
    if (got < 0)
        return SQLITE_IOERR_READ;
    memset((char *)bytes + got, 0, (size_t)(size - got));
    return got == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int write_at(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    for (ssize_t done = 0, step; done < size; done += step) {
        step = pwrite(fd_of(file), (const char *)bytes + done, (size_t)(size - done), offset + done);
        if (step <= 0)
            return errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    }
    return SQLITE_OK;
}

static int truncate_to(sqlite3_file *file, sqlite3_int64 size)
{
    return ftruncate(fd_of(file), size) == 0 ? SQLITE_OK : SQLITE_IOERR_TRUNCATE;
}

static int get_size(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(fd_of(file), &status) != 0)
        return SQLITE_IOERR_FSTAT;
    *size = status.st_size;
    return SQLITE_OK;
}

// SQLITE_OK is 0, which also stands for the usual sector size and for no special traits.
static int do_nothing(sqlite3_file *file)
{
    (void)file;
    return SQLITE_OK;
}

static int do_nothing_at_level(sqlite3_file *file, int level)
{
    (void)file, (void)level;
    return SQLITE_OK;
}

static int check_lock(sqlite3_file *file, int *is_locked)
{
    (void)file;
    *is_locked = false;
    return SQLITE_OK;
}

static int refuse_control(sqlite3_file *file, int operation, void *argument)
{
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static const sqlite3_io_methods methods = {
    .iVersion = 1,
    .xClose = do_nothing,
    .xRead = read_at,
    .xWrite = write_at,
    .xTruncate = truncate_to,
    .xSync = do_nothing_at_level,
    .xFileSize = get_size,
    .xLock = do_nothing_at_level,
    .xUnlock = do_nothing_at_level,
    .xCheckReservedLock = check_lock,
    .xFileControl = refuse_control,
    .xSectorSize = do_nothing,
    .xDeviceCharacteristics = do_nothing,
};

static sqlite3_vfs *usual, by_descriptor;

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *flags_out)
{
    (void)vfs;
    if (!(flags & SQLITE_OPEN_MAIN_DB)) // SQLite's own temporary files
        return usual->xOpen(usual, name, file, flags, flags_out);
    *(struct open_file *)file = (struct open_file){{&methods}, (int)strtol(text_file_name(name), NULL, 10)};
    if (flags_out)
        *flags_out = flags;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int room, char *out)
{
    (void)vfs;
    snprintf(out, (size_t)room, "%s", name);
    return SQLITE_OK;
}

static void register_vfs(void)
{
    usual = sqlite3_vfs_find(NULL);
    by_descriptor = *usual;
    by_descriptor.zName = "plait-descriptor";
    by_descriptor.szOsFile = MAX(usual->szOsFile, (int)sizeof(struct open_file));
    by_descriptor.xOpen = open_file;
    by_descriptor.xFullPathname = keep_name;
    sqlite3_vfs_register(&by_descriptor, false);
}

bool database_open_by_descriptor(int fd, sqlite3 **out, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    SCOPED(drop_memory) char *name = alloc_printf("/proc/self/fd/%d", fd);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    return (sqlite3_open_v2(name, out, flags, by_descriptor.zName) == SQLITE_OK &&
            sqlite3_exec(*out, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL) == SQLITE_OK) ||
           database_error(*out, err);
}
