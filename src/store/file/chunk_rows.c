#include "store/file/chunk_rows.h"

int64_t *chunk_rows_unpack(sqlite3_stmt *row, int column, size_t width, size_t *count)
{
    *count = (size_t)sqlite3_column_int64(row, column);
    if (*count > COLUMNS_MOST_ROWS)
        return NULL;
    SCOPED(drop_memory) int64_t *values = alloc_resize(NULL, *count * width, sizeof *values);
    const void *packed = sqlite3_column_blob(row, column + 1);
    return columns_unpack(packed, (size_t)sqlite3_column_bytes(row, column + 1), *count, width, values)
               ? MOVE(values)
               : NULL;
}

bool chunk_rows_each(sqlite3 *database, const char *sql,
                     void (*visit)(void *context, enum event_kind kind, const int64_t *row), void *context)
{
    SCOPED(drop_statement) sqlite3_stmt *chunks = NULL;
    int status = sqlite3_prepare_v2(database, sql, -1, &chunks, NULL);
    while (chunks && (status = sqlite3_step(chunks)) == SQLITE_ROW) {
        enum event_kind kind = sqlite3_column_int(chunks, 0);
        size_t count;
        SCOPED(drop_memory) int64_t *rows = chunk_rows_unpack(chunks, 1, event_width(kind), &count);
        if (!rows)
            return false;
        for (size_t i = 0; i < count; i++)
            visit(context, kind, rows + i * event_width(kind));
    }
    return status == SQLITE_DONE;
}
