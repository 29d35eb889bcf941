// This is a mark-and-sweep collector. The roots are the events and the ids that are still `held`.
#include "store/retention/sweeping.h"

#include "common/base/idmap.h"
#include "store/file/chunk_rows.h"

struct sweep {
    const struct retired *retired;
    sqlite3 *database;
    struct idmap needed[SWEPT_COUNT];
};

void retired_fini(struct retired *retired)
{
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        vec_fini(&retired->of[table].held);
    *retired = (struct retired){0};
}

static void sweep_fini(struct sweep *sweep)
{
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        idmap_fini(&sweep->needed[table]);
}

static bool is_needed(const struct sweep *sweep, enum swept_table table, int64_t id)
{
    return !id || id > sweep->retired->of[table].last || idmap_get(&sweep->needed[table], (uint64_t)id);
}

static void need(struct sweep *sweep, enum swept_table table, int64_t id)
{
    if (!is_needed(sweep, table, id))
        idmap_put(&sweep->needed[table], (uint64_t)id, 1);
}

static void need_for_event(void *context, enum event_kind kind, const int64_t *row)
{
    const struct event_descriptor *descriptor = event_descriptor(kind);
    for (size_t column = 0; column < descriptor->width; column++) {
        enum column_role role = descriptor->columns[column].role;
        if (role == ROLE_STACK)
            need(context, SWEPT_STACKS, row[column]);
        else if (role == ROLE_CONTEXT)
            need(context, SWEPT_CONTEXTS, row[column]);
        else if (role == ROLE_LABEL)
            need(context, SWEPT_LABELS, row[column]);
    }
}

static bool has_stacks_or_contexts(enum event_kind kind)
{
    return event_has_role(kind, ROLE_STACK) || event_has_role(kind, ROLE_CONTEXT);
}

static bool has_only_labels(enum event_kind kind)
{
    return event_has_role(kind, ROLE_LABEL) && !has_stacks_or_contexts(kind);
}

static bool need_for_events(struct sweep *sweep, bool (*is_wanted)(enum event_kind kind))
{
    return chunk_rows_each_of_kinds(sweep->database, is_wanted, need_for_event, sweep);
}

static bool discard(const struct sweep *sweep, enum store_table table, const id_vec *ids)
{
    SCOPED(drop_statement) sqlite3_stmt *deletion = database_prepare_delete(sweep->database, table);
    vec_each (id, ids)
        if (sqlite3_bind_int64(deletion, 1, *id) || sqlite3_step(deletion) != SQLITE_DONE ||
            sqlite3_reset(deletion))
            return false;
    return true;
}

// Goes from the last context to the first, so that a child has marked its parent by the time that is reached.
static bool sweep_contexts(struct sweep *sweep)
{
    SCOPED(drop_statement) sqlite3_stmt *row = NULL;
    SCOPED(drop_vec) id_vec unneeded = {0};
    const char *sql = "SELECT id, parent, label FROM contexts ORDER BY id DESC";
    if (sqlite3_prepare_v2(sweep->database, sql, -1, &row, NULL) != SQLITE_OK)
        return false;
    int status = sqlite3_step(row);
    for (; status == SQLITE_ROW; status = sqlite3_step(row)) {
        if (is_needed(sweep, SWEPT_CONTEXTS, sqlite3_column_int64(row, 0))) {
            need(sweep, SWEPT_CONTEXTS, sqlite3_column_int64(row, 1));
            need(sweep, SWEPT_LABELS, sqlite3_column_int64(row, 2));
        } else {
            vec_push(&unneeded, (uint32_t)sqlite3_column_int64(row, 0));
        }
    }
    return status == SQLITE_DONE && discard(sweep, STORE_CONTEXTS, &unneeded);
}

static bool list_unneeded_labels(const struct sweep *sweep, id_vec *out)
{
    SCOPED(drop_statement) sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(sweep->database, "SELECT id FROM labels", -1, &row, NULL) != SQLITE_OK)
        return false;
    out->count = 0;
    int status = sqlite3_step(row);
    for (; status == SQLITE_ROW; status = sqlite3_step(row))
        if (!is_needed(sweep, SWEPT_LABELS, sqlite3_column_int64(row, 0)))
            vec_push(out, (uint32_t)sqlite3_column_int64(row, 0));
    return status == SQLITE_DONE;
}

static bool sweep_labels(struct sweep *sweep)
{
    SCOPED(drop_vec) id_vec unneeded = {0};
    if (!list_unneeded_labels(sweep, &unneeded))
        return false;
    // If the program has a fixed set of names, all are `held`. Its ranges, of which there may be millions,
    // then need not be read.
    if (!unneeded.count)
        return true;
    return need_for_events(sweep, has_only_labels) && list_unneeded_labels(sweep, &unneeded) &&
           discard(sweep, STORE_LABELS, &unneeded);
}

static bool put_nodes(sqlite3_stmt *put, int64_t first, const struct stack_node *nodes, size_t count)
{
    SCOPED(drop_vec) buffer packed = {0};
    columns_pack((const int64_t *)nodes, count, STACK_COLUMNS, &packed);
    return !sqlite3_bind_int64(put, 1, first) && !sqlite3_bind_int64(put, 2, (int64_t)count) &&
           !sqlite3_bind_blob(put, 3, packed.at, (int)packed.count, SQLITE_STATIC) &&
           sqlite3_step(put) == SQLITE_DONE && !sqlite3_reset(put);
}

// Each stretch of stacks that stay becomes a chunk of its own.
static bool sweep_chunk(struct sweep *sweep, int64_t first, const struct stack_node *nodes, size_t count)
{
    size_t kept = 0;
    for (size_t i = count; i-- > 0;) {
        if (is_needed(sweep, SWEPT_STACKS, first + (int64_t)i)) {
            need(sweep, SWEPT_STACKS, first + (int64_t)i - nodes[i].distance_to_parent);
            kept++;
        }
    }
    if (kept == count)
        return true;
    SCOPED(drop_memory) char *sql = alloc_printf("DELETE FROM stacks WHERE first = %lld", (long long)first);
    SCOPED(drop_statement) sqlite3_stmt *put = database_prepare_put(sweep->database, STORE_STACKS);
    bool written = sqlite3_exec(sweep->database, sql, NULL, NULL, NULL) == SQLITE_OK;
    for (size_t start = 0; written && start < count;) {
        size_t end = start;
        while (end < count && is_needed(sweep, SWEPT_STACKS, first + (int64_t)end))
            end++;
        written = end == start || put_nodes(put, first + (int64_t)start, nodes + start, end - start);
        start = end + 1;
    }
    return written;
}

static bool sweep_stacks(struct sweep *sweep)
{
    SCOPED(drop_statement) sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(
            sweep->database,
            "SELECT first, count, data FROM stacks WHERE first < ? ORDER BY first DESC LIMIT 1", -1, &row,
            NULL))
        return false;
    for (int64_t first = (int64_t)sweep->retired->of[SWEPT_STACKS].last + 1;;) {
        sqlite3_bind_int64(row, 1, first);
        int status = sqlite3_step(row);
        if (status != SQLITE_ROW)
            return status == SQLITE_DONE;
        size_t count;
        SCOPED(drop_memory) int64_t *nodes = chunk_rows_unpack(row, 1, STACK_COLUMNS, &count, NULL);
        first = sqlite3_column_int64(row, 0);
        sqlite3_reset(row);
        if (!nodes || !sweep_chunk(sweep, first, (const struct stack_node *)nodes, count))
            return false;
    }
}

bool sweeping_run(const struct retired *retired, sqlite3 *database)
{
    SCOPED(sweep_fini) struct sweep sweep = {.retired = retired, .database = database};
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        vec_each (id, &retired->of[table].held)
            need(&sweep, table, *id);
    return need_for_events(&sweep, has_stacks_or_contexts) && sweep_contexts(&sweep) &&
           sweep_labels(&sweep) && sweep_stacks(&sweep);
}
