#include "store/file/chunk_rows.h"

int64_t *chunk_rows_unpack(sqlite3_stmt *row, int column, size_t width, size_t *count, uint64_t *maxima)
{
    *count = (size_t)sqlite3_column_int64(row, column);
    if (*count > COLUMNS_MOST_ROWS)
        return NULL;
    SCOPED(drop_memory) int64_t *values = alloc_resize(NULL, *count * width, sizeof *values);
    const void *packed = sqlite3_column_blob(row, column + 1);
    size_t size = (size_t)sqlite3_column_bytes(row, column + 1);
    if (!columns_unpack_with_maxima(packed, size, *count, width, values, maxima))
        return NULL;
    return MOVE(values);
}

bool chunk_rows_each(sqlite3 *database, const char *sql, chunk_row_visitor *visit, void *context)
{
    SCOPED(drop_statement) sqlite3_stmt *chunks = NULL;
    if (sqlite3_prepare_v2(database, sql, -1, &chunks, NULL) != SQLITE_OK)
        return false;
    int status = sqlite3_step(chunks);
    for (; status == SQLITE_ROW; status = sqlite3_step(chunks)) {
        enum event_kind kind = sqlite3_column_int(chunks, 0);
        size_t count, width = event_width(kind);
        SCOPED(drop_memory) int64_t *rows = chunk_rows_unpack(chunks, 1, width, &count, NULL);
        if (!rows)
            return false;
        for (size_t i = 0; i < count; i++)
            visit(context, kind, rows + i * width);
    }
    return status == SQLITE_DONE;
}

bool chunk_rows_each_of_kinds(sqlite3 *database, bool (*is_wanted)(enum event_kind kind),
                              chunk_row_visitor *visit, void *context)
{
    SCOPED(drop_vec) buffer kinds = {0};
    for (enum event_kind kind = EVENT_SAMPLE; kind < EVENT_KIND_END; kind++)
        if (is_wanted(kind))
            buffer_printf(&kinds, "%s%d", kinds.count ? ", " : "", (int)kind);
    SCOPED(drop_memory)
    char *sql = alloc_printf("SELECT kind, count, data FROM events WHERE kind IN (%s)", buffer_text(&kinds));
    return chunk_rows_each(database, sql, visit, context);
}
