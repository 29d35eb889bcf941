#include "store/retention/text_expiry.h"

#include "store/file/chunk_rows.h"
#include "store/file/model.h"

enum { MOST_UNUSED_BYTES = 1 << 20 }; // as they are stored, which is compressed

static bool prepare(sqlite3 *database, const char *sql, sqlite3_stmt **out)
{
    return sqlite3_prepare_v2(database, sql, -1, out, NULL) == SQLITE_OK;
}

static bool find_used_locations(sqlite3 *database, struct idmap *out)
{
    SCOPED(drop_statement) sqlite3_stmt *row = NULL;
    if (!prepare(database, "SELECT count, data FROM stacks", &row))
        return false;
    int status = sqlite3_step(row);
    for (; status == SQLITE_ROW; status = sqlite3_step(row)) {
        size_t count;
        SCOPED(drop_memory) int64_t *numbers = chunk_rows_unpack(row, 0, STACK_COLUMNS, &count, NULL);
        if (!numbers)
            return false;
        const struct stack_node *nodes = (const struct stack_node *)numbers;
        for (size_t i = 0; i < count; i++)
            idmap_put(out, (uint64_t)nodes[i].location, 1);
    }
    return status == SQLITE_DONE;
}

static bool find_used_files(sqlite3 *database, struct idmap *out)
{
    SCOPED(idmap_fini) struct idmap locations = {0};
    SCOPED(drop_statement) sqlite3_stmt *row = NULL;
    if (!find_used_locations(database, &locations) ||
        !prepare(database, "SELECT location, file FROM frames", &row))
        return false;
    int status = sqlite3_step(row);
    for (; status == SQLITE_ROW; status = sqlite3_step(row))
        if (idmap_get(&locations, (uint64_t)sqlite3_column_int64(row, 0)))
            idmap_put(out, (uint64_t)sqlite3_column_int64(row, 1), 1);
    return status == SQLITE_DONE;
}

// It is 0 if the text has been deleted.
static int64_t size_of_text(sqlite3_stmt *query, file_id file)
{
    sqlite3_bind_int64(query, 1, file);
    int64_t size = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return size;
}

// Drops repeats, and the old files that have no text any more. Those stay in the list until now, since the
// transaction that deletes them can fail. Returns the size of the texts that are left.
static int64_t tidy_list(struct text_expiry *expiry, sqlite3_stmt *size_query, struct idmap *new_files)
{
    SCOPED(idmap_fini) struct idmap listed = {0};
    for (size_t i = expiry->old_count; i < expiry->files.count; i++)
        idmap_put(new_files, expiry->files.at[i], 1);
    int64_t total = 0;
    size_t kept = 0;
    vec_each (file, &expiry->files) {
        int64_t size = size_of_text(size_query, *file);
        if (idmap_get(&listed, *file) || (!size && !idmap_get(new_files, *file)))
            continue;
        idmap_put(&listed, *file, 1);
        expiry->files.at[kept++] = *file;
        total += size;
    }
    expiry->files.count = expiry->old_count = kept;
    return total;
}

// Returns how many are unused, and so come first.
static size_t move_used_to_end(id_vec *files, const struct idmap *used)
{
    SCOPED(drop_vec) id_vec moved = {0};
    size_t unused_count = 0;
    vec_each (file, files) {
        if (idmap_get(used, *file))
            vec_push(&moved, *file);
        else
            files->at[unused_count++] = *file;
    }
    files->count = unused_count;
    vec_each (file, &moved)
        vec_push(files, *file);
    return unused_count;
}

bool text_expiry_run(struct text_expiry *expiry, sqlite3 *database)
{
    SCOPED(drop_statement) sqlite3_stmt *size_query = NULL, *deletion = NULL;
    SCOPED(idmap_fini) struct idmap used = {0};
    if (!prepare(database, "SELECT length(text) FROM files WHERE id = ?", &size_query) ||
        !prepare(database, "UPDATE files SET text = NULL WHERE id = ?", &deletion))
        return false;
    if (tidy_list(expiry, size_query, &used) <= MOST_UNUSED_BYTES)
        return true;
    if (!find_used_files(database, &used))
        return false;
    int64_t unused_bytes = 0;
    for (size_t i = move_used_to_end(&expiry->files, &used); i-- > 0;) {
        file_id file = expiry->files.at[i];
        unused_bytes += size_of_text(size_query, file);
        if (unused_bytes <= MOST_UNUSED_BYTES)
            continue;
        if (sqlite3_bind_int64(deletion, 1, file) || sqlite3_step(deletion) != SQLITE_DONE ||
            sqlite3_reset(deletion))
            return false;
    }
    return true;
}
