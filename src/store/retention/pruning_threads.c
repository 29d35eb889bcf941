// For --keep-last, deletes the threads that ended before the span of time that is kept. Their contexts (their
// lists of open NVTX ranges) go too, and then their processes. A thread stays while an event that outlives it
// names it: a live heap block, a counter's last value, or a range that it began.
#include "store/file/chunk_rows.h"
#include "store/retention/pruning.h"

// Sets `value` in the map for each thread that an event names.
struct thread_marks {
    struct idmap *named;
    uint32_t value;
};

static void mark_threads(void *context, enum event_kind kind, const int64_t *row)
{
    const struct thread_marks *marks = context;
    const struct event_descriptor *descriptor = event_descriptor(kind);
    for (size_t column = 0; column < descriptor->width; column++)
        if (descriptor->columns[column].role == ROLE_THREAD)
            idmap_put(marks->named, (uint64_t)row[column], marks->value);
}

static bool list_unneeded(struct pruning *pruning, sqlite3 *database, int64_t before_ns, buffer *ids)
{
    SCOPED(idmap_fini) struct idmap named = {0};
    SCOPED(drop_statement) sqlite3_stmt *ended = NULL;
    SCOPED(drop_memory) char *open = alloc_printf("SELECT %d, count, data FROM open_ranges", EVENT_RANGE);
    // A range that is open now may end before the next round, and is then kept for the whole span.
    uint32_t open_until_s = (uint32_t)((before_ns + pruning->keep_ns + pruning->keep_ns / 4) / SECOND) + 2;
    // The first thread stays, since the marks that `plait control` adds are put on it.
    if (!chunk_rows_each_of_kinds(database, pruning_carries_over, mark_threads,
                                  &(struct thread_marks){&named, 1}) ||
        !chunk_rows_each(database, open, mark_threads,
                         &(struct thread_marks){&pruning->open_until_s, open_until_s}) ||
        sqlite3_prepare_v2(database, "SELECT id FROM threads WHERE id > 1 AND end_ns < ?", -1, &ended,
                           NULL) ||
        sqlite3_bind_int64(ended, 1, before_ns))
        return false;
    int status = sqlite3_step(ended);
    for (; status == SQLITE_ROW; status = sqlite3_step(ended)) {
        uint64_t id = (uint64_t)sqlite3_column_int64(ended, 0);
        if (!idmap_get(&named, id) && idmap_get(&pruning->open_until_s, id) * SECOND <= before_ns) {
            idmap_remove(&pruning->open_until_s, id);
            buffer_printf(ids, "%s%llu", ids->count ? "," : "", (unsigned long long)id);
        }
    }
    return status == SQLITE_DONE;
}

bool pruning_threads(struct pruning *pruning, sqlite3 *database, int64_t before_ns)
{
    SCOPED(drop_vec) buffer ids = {0};
    if (!list_unneeded(pruning, database, before_ns, &ids))
        return false;
    SCOPED(drop_memory)
    char *sql = alloc_printf(
        "DELETE FROM threads WHERE id IN (%s);"
        "DELETE FROM contexts WHERE owner %% 2 = 0 AND owner / 2 NOT IN (SELECT id FROM threads);"
        "DELETE FROM processes WHERE end_ns < %lld AND id NOT IN (SELECT process FROM threads)",
        buffer_text(&ids), (long long)before_ns);
    return !ids.count || sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK;
}
