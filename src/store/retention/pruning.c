#include "store/retention/pruning.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/intern.h"
#include "store/file/chunk.h"
#include "store/file/chunk_rows.h"

enum { ROUNDS_IN_THE_SPAN = 8 };

// The rows that are carried over from the old chunks of one kind.
struct carried_rows {
    enum event_kind kind;
    const struct idmap *dead_threads;
    struct interner keys;
    VEC(int64_t) rows;   // one for each key
    VEC(int64_t) chunks; // the ids of the old chunks
};

static void carried_fini(struct carried_rows *carried)
{
    interner_fini(&carried->keys);
    vec_fini(&carried->rows);
    vec_fini(&carried->chunks);
}

// The carried row that has this key. It is all zeros if the key is new.
static void *row_for(struct carried_rows *carried, const void *key, size_t size)
{
    size_t width = event_width(carried->kind), id = intern(&carried->keys, key, size, NULL);
    return vec_slot(&carried->rows, id * width - 1) - (width - 1);
}

// A cohort is the blocks that one stack allocated at one time. Its frees can be in an older chunk than its
// allocation, so its balance may be negative for a while.
static void add_to_cohort(struct carried_rows *carried, const struct heap_event *row)
{
    struct heap_event *sum = row_for(carried, row, offsetof(struct event, value));
    int64_t bytes = (sum->event.value - sum->freed) + (row->event.value - row->freed);
    int64_t spread =
        (sum->allocated_spread - sum->freed_spread) + (row->allocated_spread - row->freed_spread);
    *sum = (struct heap_event){.event = row->event,
                               .freed = MAX(-bytes, 0),
                               .allocated_spread = MAX(spread, 0),
                               .freed_spread = MAX(-spread, 0)};
    sum->event.value = MAX(bytes, 0);
}

static void keep_if_newest(struct carried_rows *carried, const int64_t *row)
{
    const struct event_descriptor *descriptor = event_descriptor(carried->kind);
    int64_t key[EVENT_MOST_COLUMNS] = {row[EVENT_THREAD_COLUMN]};
    size_t key_length = 1;
    for (size_t column = EVENT_THREAD_COLUMN + 1; column < descriptor->width; column++)
        if (descriptor->columns[column].role == ROLE_LABEL)
            key[key_length++] = row[column];
    int64_t *newest = row_for(carried, key, key_length * sizeof *key);
    if (row[EVENT_TIME_COLUMN] >= newest[EVENT_TIME_COLUMN])
        memcpy(newest, row, descriptor->width * sizeof *row);
}

static void add_row(struct carried_rows *carried, const int64_t *row)
{
    if (idmap_get(carried->dead_threads, (uint64_t)row[EVENT_THREAD_COLUMN]))
        return;
    if (event_descriptor(carried->kind)->carry_over == CARRY_LIVE_BYTES)
        add_to_cohort(carried, (const struct heap_event *)row);
    else
        keep_if_newest(carried, row);
}

static bool is_all_freed(enum event_kind kind, const int64_t *row)
{
    if (event_descriptor(kind)->carry_over != CARRY_LIVE_BYTES)
        return false;
    const struct heap_event *balance = (const struct heap_event *)row;
    return !balance->event.value && !balance->freed;
}

static bool prepare(sqlite3 *database, const char *sql, int64_t first, sqlite3_stmt **out)
{
    return sqlite3_prepare_v2(database, sql, -1, out, NULL) == SQLITE_OK &&
           sqlite3_bind_int64(*out, 1, first) == SQLITE_OK;
}

// `verb` is the start of a statement about the chunks of one kind that are to go.
static bool prepare_for_old(sqlite3 *database, const char *verb, enum event_kind kind, int64_t before_ns,
                            int64_t growing, sqlite3_stmt **out)
{
    SCOPED(drop_memory)
    char *sql = alloc_printf("%s FROM events WHERE end_ns < ? AND kind = %d AND id != ?", verb, kind);
    return prepare(database, sql, before_ns, out) && sqlite3_bind_int64(*out, 2, growing) == SQLITE_OK;
}

static bool gather(struct carried_rows *carried, sqlite3_stmt *old)
{
    size_t width = event_width(carried->kind);
    int status = sqlite3_step(old);
    for (; status == SQLITE_ROW; status = sqlite3_step(old)) {
        size_t count;
        SCOPED(drop_memory) int64_t *rows = chunk_rows_unpack(old, 1, width, &count, NULL);
        if (!rows)
            return false;
        vec_push(&carried->chunks, sqlite3_column_int64(old, 0));
        for (size_t i = 0; i < count; i++)
            add_row(carried, rows + i * width);
    }
    return status == SQLITE_DONE;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

// The new chunks take the ids of deleted ones, so that readers still meet them before all newer events.
static bool write_carried_rows(struct carried_rows *carried, sqlite3 *database)
{
    size_t width = event_width(carried->kind), count = 0;
    for (size_t at = 0; at < carried->rows.count; at += width) {
        const int64_t *row = carried->rows.at + at;
        if (is_all_freed(carried->kind, row))
            continue;
        memmove(carried->rows.at + count * width, row, width * sizeof(int64_t));
        count++;
    }
    if (count)
        qsort(carried->rows.at, count, width * sizeof(int64_t), compare_times);
    SCOPED(drop_statement) sqlite3_stmt *put = database_prepare_put(database, STORE_EVENTS);
    SCOPED(drop_vec) buffer packed = {0};
    for (size_t done = 0, chunk = 0; done < count && chunk < carried->chunks.count;
         done += COLUMNS_MOST_ROWS, chunk++) {
        const int64_t *rows = carried->rows.at + done * width;
        size_t step = MIN(count - done, COLUMNS_MOST_ROWS);
        struct chunk_summary summary = chunk_summarise(carried->kind, rows, step);
        const int64_t numbers[] = {carried->chunks.at[chunk],
                                   carried->kind,
                                   summary.start_ns,
                                   summary.end_ns,
                                   (int64_t)step,
                                   summary.total};
        columns_pack(rows, step, width, &packed);
        sqlite3_reset(put);
        for (int i = 0; i < (int)COUNT_OF(numbers); i++)
            sqlite3_bind_int64(put, i + 1, numbers[i]);
        sqlite3_bind_blob(put, COUNT_OF(numbers) + 1, packed.at, (int)packed.count, SQLITE_STATIC);
        if (sqlite3_step(put) != SQLITE_DONE)
            return false;
    }
    return true;
}

static bool prune_kind(sqlite3 *database, enum event_kind kind, int64_t before_ns, int64_t growing,
                       const struct idmap *dead_threads)
{
    SCOPED(carried_fini) struct carried_rows carried = {.kind = kind, .dead_threads = dead_threads};
    SCOPED(drop_statement) sqlite3_stmt *old = NULL, *discard = NULL;
    if (pruning_carries_over(kind)) {
        if (!prepare_for_old(database, "SELECT id, count, data", kind, before_ns, growing, &old) ||
            !gather(&carried, old))
            return false;
    }
    if (!prepare_for_old(database, "DELETE", kind, before_ns, growing, &discard) ||
        sqlite3_step(discard) != SQLITE_DONE)
        return false;
    return write_carried_rows(&carried, database);
}

bool pruning_run(struct pruning *pruning, sqlite3 *database, const int64_t growing[EVENT_KIND_END],
                 bool is_last)
{
    SCOPED(drop_vec) buffer elapsed = {0};
    if (!pruning->keep_ns || !database_read_meta(database, "elapsed_ns", &elapsed))
        return true;
    int64_t before_ns = strtoll(elapsed.at, NULL, 10) - pruning->keep_ns;
    if (before_ns <= 0 || (before_ns < pruning->due_ns && !is_last))
        return true;
    pruning->due_ns = before_ns + pruning->keep_ns / ROUNDS_IN_THE_SPAN;

    SCOPED(idmap_fini) struct idmap dead_threads = {0};
    SCOPED(drop_statement) sqlite3_stmt *dead = NULL;
    bool ok = prepare(database,
                      "SELECT threads.id FROM threads JOIN processes ON process = processes.id "
                      "WHERE processes.end_ns < ?",
                      before_ns, &dead);
    while (ok && sqlite3_step(dead) == SQLITE_ROW)
        idmap_put(&dead_threads, (uint64_t)sqlite3_column_int64(dead, 0), 1);
    for (enum event_kind kind = EVENT_SAMPLE; ok && kind < EVENT_KIND_END; kind++)
        ok = prune_kind(database, kind, before_ns, growing[kind], &dead_threads);
    SCOPED(drop_statement) sqlite3_stmt *pauses = NULL;
    return ok && prepare(database, "DELETE FROM pauses WHERE end_ns < ?", before_ns, &pauses) &&
           sqlite3_step(pauses) == SQLITE_DONE && pruning_threads(pruning, database, before_ns);
}
