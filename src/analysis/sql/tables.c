#include "analysis/sql/tables.h"

#include <strings.h>

#include "analysis/measures/heap.h"
#include "analysis/measures/recursion.h"
#include "analysis/sql/nsight.h"

enum sql_table { SAMPLES, WAITS, ALLOCATIONS, STACKS, RANGES, THREADS, NVTX_EVENTS, STRING_IDS, TABLE_COUNT };

#define THREAD_COLUMNS "pid INTEGER, tid INTEGER, thread TEXT"
#define EVENT_COLUMNS_IN_SQL \
    "time_s REAL, " THREAD_COLUMNS ", stack INTEGER, function TEXT, module TEXT, range TEXT, domain TEXT"

static const struct {
    const char *name, *columns;
} tables[TABLE_COUNT] = {
    {"samples", EVENT_COLUMNS_IN_SQL ", cpu_s REAL, is_sample INTEGER"},
    {"waits",
     EVENT_COLUMNS_IN_SQL ", duration_s REAL, wait_s REAL, count INTEGER, wait_kind TEXT, object TEXT, "
                          "object_id INTEGER, released_by_tid INTEGER, unfinished INTEGER"},
    {"allocations", EVENT_COLUMNS_IN_SQL ", allocated_bytes INTEGER, freed_bytes INTEGER, allocations REAL, "
                                         "peak_bytes INTEGER, live_bytes INTEGER, touched_bytes INTEGER"},
    {"stacks",
     "stack INTEGER, depth INTEGER, function TEXT, module TEXT, file TEXT, line INTEGER, kind TEXT, "
     "is_leaf INTEGER, PRIMARY KEY (stack, depth)"},
    {"ranges",
     "start_s REAL, end_s REAL, duration_s REAL, " THREAD_COLUMNS ", domain TEXT, name TEXT, style TEXT, "
     "category, color INTEGER, payload, depth INTEGER, unfinished INTEGER, is_recursive INTEGER"},
    {"threads", THREAD_COLUMNS ", process TEXT, rank INTEGER, host TEXT, start_s REAL, end_s REAL"},
    {"NVTX_EVENTS", NSIGHT_EVENT_COLUMNS},
    {"StringIds", "id INTEGER PRIMARY KEY, value TEXT NOT NULL"},
};

struct shown_stack {
    uint32_t id;
    struct frame_label leaf, nearest_own;
};

struct filling {
    struct selection *selection;
    struct inserts into[TABLE_COUNT];
    struct nsight nsight;
    struct interner distinct; // stacks, as they are shown
    VEC(struct shown_stack) stacks;
    struct interner recursive; // the keys of ranges that are inside one of their name
};

static void filling_fini(struct filling *filling)
{
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        drop_statement(&filling->into[table].statement);
    nsight_fini(&filling->nsight);
    interner_fini(&filling->distinct);
    vec_fini(&filling->stacks);
    interner_fini(&filling->recursive);
}

static void add_frames(struct filling *filling, uint32_t id, const frame_vec *frames)
{
    struct inserts *row = &filling->into[STACKS];
    for (size_t depth = 0; row->statement && depth < frames->count; depth++) {
        struct frame_label label = frame_label(filling->selection->result, &frames->at[depth], FRAME_KEYS);
        inserts_number(row, id);
        inserts_number(row, (int64_t)depth);
        inserts_text(row, label.function);
        inserts_text(row, label.module);
        inserts_text(row, label.file);
        inserts_number(row, label.line);
        inserts_text(row, label.kind);
        inserts_number(row, depth + 1 == frames->count);
    }
}

static const struct shown_stack *stack_of(struct filling *filling, const struct event *event)
{
    struct selection *selection = filling->selection;
    struct shown_stack *shown = vec_slot(&filling->stacks, (size_t)event->stack);
    if (shown->id)
        return shown;
    bool added;
    const frame_vec *frames = selection_frames(selection, (uint32_t)event->stack);
    shown->id = intern(&filling->distinct, frames->at, frames->count * sizeof *frames->at, &added);
    shown->leaf = frame_label(selection->result, &frames->at[frames->count - 1], 0);
    if (added)
        add_frames(filling, shown->id, frames);
    shown->nearest_own =
        frame_label(selection->result, selection_user_frame(selection, (uint32_t)event->stack), 0);
    return shown;
}

static void add_thread(struct inserts *row, const struct result *result, int64_t id)
{
    const struct result_thread *thread = &result->threads.at[id];
    inserts_number(row, result->processes.at[thread->process].pid);
    inserts_number(row, thread->tid);
    inserts_text(row, thread->name);
}

static struct inserts *begin_event(struct filling *filling, enum sql_table table, const struct event *event)
{
    const struct result *result = filling->selection->result;
    const struct shown_stack *stack = stack_of(filling, event);
    const struct frame_label *frame = table == SAMPLES ? &stack->leaf : &stack->nearest_own;
    const struct result_range *range = &result->ranges.at[result->contexts.at[event->context].range];
    struct inserts *row = &filling->into[table];
    inserts_seconds(row, event->time_ns);
    add_thread(row, result, event->thread);
    inserts_number(row, stack->id);
    inserts_text(row, frame->function);
    inserts_text(row, frame->module);
    inserts_text(row, event->context ? range->name : NULL);
    inserts_text(row, event->context ? range->domain : NULL);
    return row;
}

static void add_sample(void *context, const struct event *event, enum event_kind kind)
{
    struct inserts *row = begin_event(context, SAMPLES, event);
    inserts_seconds(row, event->value);
    inserts_number(row, kind == EVENT_SAMPLE);
}

static void add_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    const struct result *result = ((struct filling *)context)->selection->result;
    const struct wait_event *wait = (const struct wait_event *)event;
    const struct result_object *object = &result->objects.at[wait->object];
    struct inserts *row = begin_event(context, WAITS, event);
    inserts_seconds(row, event->duration_ns);
    inserts_seconds(row, event->value);
    inserts_number(row, wait->count);
    inserts_text(row, wait_kind_names[wait->kind]);
    inserts_text(row, object->name && *object->name ? object->name : object->type);
    inserts_number(row, wait->object);
    inserts_number_if(row, wait->releaser, result->threads.at[wait->releaser].tid);
    inserts_number(row, wait->ending == WAIT_STILL_OPEN);
}

static void add_allocations(void *context, const struct event *birth, const struct heap_sums *sums)
{
    struct inserts *row = begin_event(context, ALLOCATIONS, birth);
    inserts_number(row, sums->allocated.bytes);
    inserts_number(row, sums->freed);
    inserts_real(row, (double)sums->count / HEAP_COUNT_UNIT);
    inserts_number(row, sums->peak.bytes);
    inserts_number(row, sums->live.bytes);
    inserts_number(row, sums->touched.bytes);
}

static void add_payload(struct inserts *row, struct result *result, const struct range_event *range)
{
    if (range->payload_type == PAYLOAD_JSON)
        inserts_json_payload(row, result, range);
    else if (range->payload_type == PAYLOAD_DOUBLE ||
             (range->payload_type == PAYLOAD_UNSIGNED && range->payload < 0))
        inserts_real(row, payload_number_value(range->payload_type, range->payload));
    else
        inserts_number_if(row, range->payload_type, range->payload);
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
    add_thread(row, result, range->thread);
    inserts_text(row, result->ranges.at[label->range].domain);
    inserts_text(row, result->ranges.at[label->range].name);
    inserts_text(row, styles[range->style]);
    label->category_name ? inserts_text(row, label->category_name)
                         : inserts_number_if(row, label->category, label->category);
    inserts_number_if(row, label->color != RESULT_ABSENT, label->color);
    add_payload(row, result, range);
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
        add_thread(row, result, id);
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
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        buffer_printf(&sql, "CREATE TABLE %s (%s)%s;", tables[table].name, tables[table].columns,
                      table == STACKS ? " WITHOUT ROWID" : "");
    return run(database, sql.at, err);
}

unsigned sql_tables_named_in(const char *sql)
{
    unsigned named = 0;
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        if (strcasestr(sql, tables[table].name))
            named |= 1U << table | (table == STRING_IDS ? 1U << NVTX_EVENTS : 0);
    return named;
}

bool sql_tables_fill(sqlite3 *database, struct selection *selection, unsigned wanted, struct error *err)
{
    SCOPED(filling_fini) struct filling filling = {.selection = selection};
    filling.nsight = (struct nsight){.result = selection->result,
                                     .events = &filling.into[NVTX_EVENTS],
                                     .strings = &filling.into[STRING_IDS]};
    if (!run(database, "BEGIN", err))
        return false;
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        if (wanted & 1U << table)
            inserts_begin(&filling.into[table], database, tables[table].name);
    add_threads(&filling);
    // A stack is numbered when it is first met, so every query meets them all, in one order.
    if (wanted & (1U << SAMPLES | 1U << WAITS | 1U << ALLOCATIONS | 1U << STACKS) &&
        (!selection_scan(selection, CPU_EVENTS, add_sample, &filling, err) ||
         !selection_scan(selection, WAIT_EVENTS, add_wait, &filling, err) ||
         (selection->result->memory_interval && !heap_scan(selection, add_allocations, &filling, err))))
        return false;
    if (wanted & 1U << RANGES && !find_recursive(&filling, err))
        return false;
    if (wanted & (1U << RANGES | 1U << NVTX_EVENTS) &&
        !selection_scan_ranges(selection, add_range, &filling, err))
        return false;
    for (enum sql_table table = 0; table < TABLE_COUNT; table++)
        if (filling.into[table].status)
            return error_set(err, "cannot make the tables: %s", sqlite3_errstr(filling.into[table].status));
    return run(database, "COMMIT", err);
}
