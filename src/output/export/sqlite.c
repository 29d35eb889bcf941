#include "output/export/sqlite.h"

#include "analysis/sql/tables.h"
#include "common/base/alloc.h"
#include "common/base/draft.h"
#include "store/file/by_descriptor.h"

// SQLite cannot write to a pipe, so the database is built in an unnamed temporary file (a draft), and then
// copied to the output.
bool sqlite_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    const char *temporary = getenv("TMPDIR");
    SCOPED(drop_memory) char *folder = alloc_printf("%s/", temporary && *temporary ? temporary : "/tmp");
    SCOPED(drop_fd) int fd = -1;
    if (!draft_open(folder, 0600, &fd, err))
        return error_prefix(err, "cannot make a file in %s, which TMPDIR can change", folder);
    SCOPED(drop_database) sqlite3 *database = NULL;
    if (!database_open_by_descriptor(fd, &database, err) || !sql_tables_create(database, err) ||
        !sql_tables_fill(database, selection, SQL_ALL_TABLES, err))
        return false;
    char piece[1 << 16];
    ssize_t size = read(fd, piece, sizeof piece);
    while (size > 0) {
        buffer_add(&outlet->pending, piece, (size_t)size);
        outlet_flow(outlet);
        size = read(fd, piece, sizeof piece);
    }
    return size == 0 || error_from_errno(err, "cannot read a file in %s", folder);
}
