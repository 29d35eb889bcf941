#include "store/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "store/database.h"

static bool copy_into(sqlite3 *from, const char *path, struct error *err)
{
    SCOPED(drop_database) sqlite3 *copy = NULL;
    if (!database_create(path, err) || !database_open_to_write(path, &copy, err))
        return false;
    sqlite3_backup *backup = sqlite3_backup_init(copy, "main", from, "main");
    int status = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    if (sqlite3_backup_finish(backup) != SQLITE_OK || !backup)
        return database_error(copy, err);
    if (status != SQLITE_DONE)
        return error_set(err, "%s", sqlite3_errstr(status));
    return sqlite3_exec(
               copy,
               "DELETE FROM meta WHERE key = 'control'; INSERT OR REPLACE INTO meta VALUES ('snapshot', 1)",
               NULL, NULL, NULL) == SQLITE_OK ||
           database_error(copy, err);
}

bool snapshot_save(const char *path, const char *copy_path, bool force, struct error *err)
{
    struct stat ours, theirs;
    if (stat(copy_path, &theirs) == 0) {
        if (!S_ISREG(theirs.st_mode) ||
            (stat(path, &ours) == 0 && ours.st_ino == theirs.st_ino && ours.st_dev == theirs.st_dev))
            return error_set(err, "cannot write to %s: it is %s", copy_path,
                             S_ISREG(theirs.st_mode) ? "the result itself" : "not a regular file");
        if (!force)
            return error_set(err, "%s already exists; --force replaces it", copy_path);
    }
    SCOPED(drop_database) sqlite3 *from = NULL;
    if (!database_open(path, &from, err))
        return error_prefix(err, "cannot read %s", path);
    SCOPED(drop_memory)
    char *beside =
        alloc_printf("%.*s.plait-%d", (int)(text_file_name(copy_path) - copy_path), copy_path, getpid());
    int fd = open(beside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, "cannot create %s", copy_path);
    close(fd);
    if (copy_into(from, beside, err) &&
        (rename(beside, copy_path) == 0 || error_set(err, "%s", strerror(errno))))
        return true;
    unlink(beside);
    return error_prefix(err, "cannot write %s", copy_path);
}
