// Changes the cells of a real result, also inside its chunks, which random bytes would never get past the
// checksums to.
#include "reports.h"
#include "store/file/columns.h"

static void change_chunk(struct input *in, sqlite3 *database)
{
    SCOPED(drop_statement) sqlite3_stmt *get = NULL, *put = NULL;
    sqlite3_prepare_v2(database, "SELECT id, kind, count, data FROM events LIMIT 1 OFFSET ?", -1, &get, NULL);
    sqlite3_bind_int(get, 1, (int)take_below(in, EVENT_KIND_END));
    if (sqlite3_step(get) != SQLITE_ROW)
        return;
    size_t width = event_width(sqlite3_column_int(get, 1)), count = (size_t)sqlite3_column_int(get, 2) % 4096;
    SCOPED(drop_memory) int64_t *rows = alloc_zeroed(count * width + 1, sizeof *rows);
    const void *packed = sqlite3_column_blob(get, 3);
    if (!count || !columns_unpack(packed, (size_t)sqlite3_column_bytes(get, 3), count, width, rows))
        return;
    size_t cell = take_below(in, count * width);
    rows[cell] = take_number(in);
    SCOPED(drop_vec) buffer repacked = {0};
    columns_pack(rows, count, width, &repacked);
    sqlite3_prepare_v2(database, "UPDATE events SET data = ? WHERE id = ?", -1, &put, NULL);
    sqlite3_bind_blob(put, 1, repacked.at, (int)repacked.count, SQLITE_TRANSIENT);
    sqlite3_bind_int64(put, 2, sqlite3_column_int64(get, 0));
    sqlite3_step(put);
}

static void change_cell(struct input *in, sqlite3 *database)
{
    static const char *const cells[] = {
        "processes SET pid",    "processes SET rank",       "processes SET start_ns", "processes SET end_ns",
        "threads SET process",  "threads SET tid",          "threads SET start_ns",   "threads SET end_ns",
        "threads SET name",     "files SET text",           "files SET path",         "functions SET name",
        "functions SET file",   "functions SET line",       "functions SET kind",     "functions SET origin",
        "locations SET module", "locations SET arithmetic", "events SET kind",        "events SET count",
        "events SET start_ns",  "labels SET name",          "labels SET color",       "labels SET unit",
        "contexts SET parent",  "contexts SET label",       "contexts SET owner",     "objects SET type",
        "objects SET name",     "stacks SET first",         "stacks SET count",       "labels SET id",
        "contexts SET id"};
    static const char *const keys[] = {"elapsed_ns",      "interval_ns",  "keep_last_ns", "cpus",
                                       "memory_interval", "signal",       "complete",     "main_process",
                                       "has_waits",       "start_unix_ns"};
    size_t choice = take_below(in, COUNT_OF(cells) + COUNT_OF(keys));
    SCOPED(drop_memory)
    char *sql = choice < COUNT_OF(cells)
                    ? alloc_printf("UPDATE %s = ? WHERE rowid %% 16 = %zu", cells[choice], take_below(in, 16))
                    : alloc_printf("REPLACE INTO meta VALUES ('%s', ?)", keys[choice - COUNT_OF(cells)]);
    SCOPED(drop_statement) sqlite3_stmt *put = NULL;
    sqlite3_prepare_v2(database, sql, -1, &put, NULL);
    if (take_below(in, 4))
        sqlite3_bind_int64(put, 1, take_number(in));
    else
        sqlite3_bind_text(put, 1, take_text(in), -1, free);
    sqlite3_step(put);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static buffer original;
    struct input in = {bytes, size};
    struct error err = {0};
    const char *path = own_file("result");
    SCOPED(drop_database) sqlite3 *database = NULL;
    SCOPED(drop_file) FILE *file = fopen(path, "we");
    if (!file || (!original.count && !buffer_add_file(&original, SAMPLE_RESULT, 1 << 20)) ||
        fwrite(original.at, 1, original.count, file) != original.count || fflush(file) != 0)
        abort();
    require(database_open_to_write(path, &database, &err), &err);
    sqlite3_exec(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL, NULL);
    for (size_t edits = take_below(&in, 4) + 1; edits > 0; edits--)
        (take_below(&in, 2) ? change_cell : change_chunk)(&in, database);
    struct query query = {.metric = take_below(&in, 2) ? METRIC_CPU : take_below(&in, METRIC_COUNTER)};
    query.frames = take_below(&in, FRAMES_MODE_COUNT);
    query.group_by = take_below(&in, 2) ? 0 : 1U << take_below(&in, KEY_COUNT);
    report_somehow(&in, path, &query);
    return 0;
}
