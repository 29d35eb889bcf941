#include "export/sqlite.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "sql/tables.h"

// SQLite cannot write to a pipe, so the database is first a file. That has a name only for a moment.
bool sqlite_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    const char *folder = getenv("TMPDIR");
    SCOPED(drop_memory) char *path = alloc_printf("%s/plait-XXXXXX", folder && *folder ? folder : "/tmp");
    SCOPED(drop_fd) int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, "cannot make %s", path);
    SCOPED(drop_database) sqlite3 *database = NULL;
    bool is_made = (sqlite3_open(path, &database) == SQLITE_OK || error_set(err, "cannot open %s", path)) &&
                   sql_tables_create(database, err);
    unlink(path);
    if (!is_made || !sql_tables_fill(database, selection, SQL_ALL_TABLES, err))
        return false;
    char piece[1 << 16];
    ssize_t size;
    while ((size = read(fd, piece, sizeof piece)) > 0) {
        buffer_add(&outlet->pending, piece, (size_t)size);
        outlet_flow(outlet);
    }
    return size == 0 || error_from_errno(err, "cannot read %s", path);
}
