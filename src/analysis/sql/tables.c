#include "analysis/sql/tables.h"

#include <strings.h>

#include "analysis/measures/heap.h"
#include "analysis/measures/recursion.h"
#include "analysis/sql/kind_table.h"
#include "analysis/sql/nsight.h"

enum sql_table {
    SAMPLES,
    WAITS,
    ALLOCATIONS,
    STACKS,
    RANGES,
    THREADS,
    NVTX_EVENTS,
    STRING_IDS,
    // Each kind of event has a place from here on, which is used if its descriptor (the declaration of its
    // columns) names a table.
    FIRST_KIND_TABLE,
    TABLE_COUNT = FIRST_KIND_TABLE + EVENT_KIND_END,
};

static const struct {
    const char *name, *columns;
} fixed_tables[FIRST_KIND_TABLE] = {
    {"samples", SQL_EVENT_COLUMNS ", cpu_s REAL, is_sample INTEGER, " SQL_LAST_EVENT_COLUMNS},
    {"waits", SQL_EVENT_COLUMNS
     ", duration_s REAL, wait_s REAL, count INTEGER, wait_kind TEXT, object TEXT, "
     "object_id INTEGER, released_by_tid INTEGER, unfinished INTEGER, " SQL_LAST_EVENT_COLUMNS},
    {"allocations", SQL_EVENT_COLUMNS
     ", allocated_bytes INTEGER, freed_bytes INTEGER, allocations REAL, "
     "peak_bytes INTEGER, live_bytes INTEGER, touched_bytes INTEGER, " SQL_LAST_EVENT_COLUMNS},
    {"stacks",
     "stack INTEGER, depth INTEGER, function TEXT, module TEXT, file TEXT, line INTEGER, kind TEXT, "
     "is_leaf INTEGER, package TEXT, PRIMARY KEY (stack, depth)"},
    {"ranges",
     "start_s REAL, end_s REAL, duration_s REAL, " SQL_THREAD_COLUMNS ", domain TEXT, name TEXT, style TEXT, "
     "category, color INTEGER, payload, depth INTEGER, unfinished INTEGER, is_recursive INTEGER"},
    {"threads", SQL_THREAD_COLUMNS ", process TEXT, rank INTEGER, host TEXT, start_s REAL, end_s REAL"},
    {"NVTX_EVENTS", NSIGHT_EVENT_COLUMNS},
    {"StringIds", "id INTEGER PRIMARY KEY, value TEXT NOT NULL"},
};

static enum event_kind kind_of(enum sql_table table)
{
    return (enum event_kind)(table - FIRST_KIND_TABLE);
}

// NULL for a kind of event that has no table of its own.
static const char *table_name(enum sql_table table)
{
    return table < FIRST_KIND_TABLE ? fixed_tables[table].name : event_descriptor(kind_of(table))->sql_table;
}

static uint64_t bit_of(enum sql_table table)
{
    return UINT64_C(1) << table;
}

struct filling {
    struct selection *selection;
    struct inserts into[TABLE_COUNT];
    struct nsight nsight;
    struct event_cells cells;
    struct interner recursive; // the keys of the NVTX ranges that are inside another of their name
};

static void filling_fini(struct filling *filling)
{
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        drop_statement(&filling->into[table].statement);
    nsight_fini(&filling->nsight);
    event_cells_fini(&filling->cells);
    interner_fini(&filling->recursive);
}

static struct inserts *begin_event(struct filling *filling, enum sql_table table, const struct event *event)
{
    struct inserts *row = &filling->into[table];
    event_cells_begin_row(&filling->cells, row, event, table == SAMPLES ? NAME_LEAF : NAME_USER_FRAME);
    return row;
}

static void end_event(const struct filling *filling, struct inserts *row)
{
    event_cells_end_row(&filling->cells, row);
}

static void add_sample(void *context, const struct event *event, enum event_kind kind)
{
    struct inserts *row = begin_event(context, SAMPLES, event);
    inserts_seconds(row, event->value);
    inserts_number(row, kind == EVENT_SAMPLE);
    end_event(context, row);
}

static void add_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    const struct result *result = ((struct filling *)context)->selection->result;
    const struct wait_event *wait = (const struct wait_event *)event;
    struct inserts *row = begin_event(context, WAITS, event);
    inserts_seconds(row, event->duration_ns);
    inserts_seconds(row, event->value);
    inserts_number(row, wait->count);
    inserts_text(row, wait_kind_names[wait->kind]);
    event_cells_object(row, result, wait->object);
    inserts_number(row, wait->object);
    inserts_number_if(row, wait->releaser, result->threads.at[wait->releaser].tid);
    inserts_number(row, wait->ending == WAIT_STILL_OPEN);
    end_event(context, row);
}

static void add_allocations(void *context, const struct event *allocation, const struct heap_sums *sums)
{
    struct inserts *row = begin_event(context, ALLOCATIONS, allocation);
    inserts_number(row, sums->allocated.bytes);
    inserts_number(row, sums->freed);
    inserts_real(row, (double)sums->count / HEAP_COUNT_UNIT);
    inserts_number(row, sums->peak.bytes);
    inserts_number(row, sums->live.bytes);
    inserts_number(row, sums->touched.bytes);
    end_event(context, row);
}

struct range_key {
    int64_t time_ns, duration_ns, thread, label, depth;
};

static struct range_key key_of(const struct range_event *range)
{
    return (struct range_key){range->time_ns, range->duration_ns, range->thread, range->label, range->depth};
}

static uint32_t name_of(void *context, const struct range_event *range)
{
    const struct filling *filling = context;
    return result_range_of(filling->selection->result, range);
}

static void keep_recursive(void *context, uint32_t name, const struct range_event *range)
{
    (void)name;
    struct filling *filling = context;
    struct range_key key = key_of(range);
    intern(&filling->recursive, &key, sizeof key, NULL);
}

static bool find_recursive(struct filling *filling, struct error *err)
{
    SCOPED(recursion_fini) struct recursion recursion;
    recursion_init(&recursion, filling->selection);
    return selection_scan_ranges(filling->selection, recursion_note, &recursion, err) &&
           recursion_find(&recursion, (struct recursion_search){name_of, keep_recursive, filling}, err);
}

static void add_range(void *context, const struct range_event *range)
{
    static const char *const styles[RANGE_STYLE_COUNT] = RANGE_STYLE_NAMES;
    struct filling *filling = context;
    struct result *result = filling->selection->result;
    const struct result_label *label = &result->labels.at[range->label];
    struct inserts *row = &filling->into[RANGES];
    if (filling->into[NVTX_EVENTS].statement)
        nsight_add_range(&filling->nsight, range);
    inserts_seconds(row, range->time_ns);
    inserts_seconds(row, range->time_ns + range->duration_ns);
    inserts_seconds(row, range->duration_ns);
    event_cells_thread(row, result, range->thread);
    inserts_text(row, result->ranges.at[label->range].domain);
    inserts_text(row, result->ranges.at[label->range].name);
    inserts_text(row, styles[range->style]);
    if (label->category_name)
        inserts_text(row, label->category_name);
    else
        inserts_number_if(row, label->category, label->category);
    inserts_number_if(row, label->color != RESULT_ABSENT, label->color);
    event_cells_payload(row, result, range->payload_type, range->payload);
    inserts_number(row, range->depth);
    inserts_number(row, range->unfinished);
    struct range_key key = key_of(range);
    inserts_number(row, interned_id(&filling->recursive, &key, sizeof key) != 0);
}

static void add_threads(struct filling *filling)
{
    const struct result *result = filling->selection->result;
    struct inserts *row = &filling->into[THREADS];
    for (int64_t id = 1; id < (int64_t)result->threads.count; id++) {
        const struct result_thread *thread = &result->threads.at[id];
        const struct result_process *process = &result->processes.at[thread->process];
        if (!groups_have_thread(&filling->selection->groups, id))
            continue;
        event_cells_thread(row, result, id);
        inserts_text(row, process->name);
        inserts_number_if(row, process->rank != RESULT_ABSENT, process->rank);
        inserts_text(row, process->host);
        inserts_seconds(row, thread->start_ns);
        inserts_seconds(row, MIN(thread->end_ns, result->elapsed_ns));
    }
}

static bool run(sqlite3 *database, const char *sql, struct error *err)
{
    return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK ||
           error_set(err, "cannot make the tables: %s", sqlite3_errmsg(database));
}

bool sql_tables_create(sqlite3 *database, struct error *err)
{
    SCOPED(drop_vec) buffer sql = {0};
    buffer_add_text(&sql, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;");
    for (enum sql_table table = 0; table < TABLE_COUNT; table++) {
        if (!table_name(table))
            continue;
        buffer_printf(&sql, "CREATE TABLE %s (", table_name(table));
        if (table < FIRST_KIND_TABLE)
            buffer_add_text(&sql, fixed_tables[table].columns);
        else
            kind_table_define(event_descriptor(kind_of(table)), &sql);
        buffer_add_text(&sql, table == STACKS ? ") WITHOUT ROWID;" : ");");
    }
    return run(database, sql.at, err);
}

uint64_t sql_tables_named_in(const char *sql)
{
    uint64_t named = 0;
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        if (table_name(table) && strcasestr(sql, table_name(table)))
            named |= bit_of(table);
    if (named & bit_of(STRING_IDS)) // which gets its rows as NVTX_EVENTS is filled
        named |= bit_of(NVTX_EVENTS);
    return named;
}

// A stack is numbered when it is first met. So that it has the same number in every query, all these tables
// are gone through, in one order, if any of them is wanted.
static bool fill_tables_with_stacks(struct filling *filling, struct error *err)
{
    struct selection *selection = filling->selection;
    if (!selection_scan(selection, CPU_EVENTS, add_sample, filling, err) ||
        !selection_scan(selection, WAIT_EVENTS, add_wait, filling, err))
        return false;
    if (selection->result->memory_interval && !heap_scan(selection, add_allocations, filling, err))
        return false;
    for (enum sql_table table = FIRST_KIND_TABLE; table < TABLE_COUNT; table++)
        if (table_name(table) &&
            !kind_table_fill(kind_of(table), &filling->cells, &filling->into[table], err))
            return false;
    return true;
}

bool sql_tables_fill(sqlite3 *database, struct selection *selection, uint64_t wanted, struct error *err)
{
    SCOPED(filling_fini) struct filling filling = {.selection = selection};
    filling.cells = (struct event_cells){.selection = selection, .stack_rows = &filling.into[STACKS]};
    filling.nsight = (struct nsight){.result = selection->result,
                                     .events = &filling.into[NVTX_EVENTS],
                                     .strings = &filling.into[STRING_IDS]};
    if (!run(database, "BEGIN", err))
        return false;
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        if (wanted & bit_of(table) && table_name(table))
            inserts_begin(&filling.into[table], database, table_name(table));
    add_threads(&filling);
    uint64_t with_ranges = bit_of(RANGES) | bit_of(NVTX_EVENTS);
    uint64_t without_stacks = with_ranges | bit_of(THREADS) | bit_of(STRING_IDS);
    if (wanted & ~without_stacks && !fill_tables_with_stacks(&filling, err))
        return false;
    if (wanted & bit_of(RANGES) && !find_recursive(&filling, err))
        return false;
    if (wanted & with_ranges && !selection_scan_ranges(selection, add_range, &filling, err))
        return false;
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        if (filling.into[table].status)
            return error_set(err, "cannot make the tables: %s", sqlite3_errstr(filling.into[table].status));
    return run(database, "COMMIT", err);
}
