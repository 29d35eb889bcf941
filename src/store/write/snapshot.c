#include "store/write/snapshot.h"

#include <sys/stat.h>

#include "common/base/draft.h"
#include "store/file/database.h"

static bool copy_into(sqlite3 *from, int fd, struct error *err)
{
    SCOPED(drop_database) sqlite3 *copy = NULL;
    if (!database_create_in(fd, &copy, err))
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
    SCOPED(drop_fd) int fd = -1;
    if (!draft_open(copy_path, 0666, &fd, err))
        return error_prefix(err, "cannot create %s", copy_path);
    return (copy_into(from, fd, err) && draft_publish(fd, copy_path, err)) ||
           error_prefix(err, "cannot write %s", copy_path);
}
