// Reads a result's events, a chunk at a time.
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "store/read/loading.h"

// Fails for a row that is damaged.
typedef bool row_taker(void *context, const int64_t *row);

void give_indices(const struct result *result, enum event_kind kind, int64_t *rows, size_t count)
{
    size_t width = event_width(kind);
    for (size_t i = 0; rows && result->keep_last_ns && i < count; i++) {
        struct wait_event *row = (struct wait_event *)(rows + i * width); // a range has its thread there too
        row->event.thread = index_of(result, SPARSE_THREADS, row->event.thread);
        if (width == RANGE_COLUMNS) {
            struct range_event *range = (struct range_event *)(rows + i * width);
            range->label = index_of(result, SPARSE_LABELS, range->label);
        } else {
            row->event.stack = index_of(result, SPARSE_STACKS, row->event.stack);
            row->event.context = index_of(result, SPARSE_CONTEXTS, row->event.context);
        }
        if (kind == EVENT_WAIT) {
            row->release_stack = index_of(result, SPARSE_STACKS, row->release_stack);
            row->object = index_of(result, SPARSE_OBJECTS, row->object);
            row->releaser = index_of(result, SPARSE_THREADS, row->releaser);
        }
    }
}

// The last chunk of a running recording grows: what it gained since the result was opened is left out.
static bool read_chunk(struct result *result, sqlite3_stmt *read, const struct result_chunk *chunk,
                       int64_t **rows, struct error *err)
{
    sqlite3_bind_int64(read, 1, chunk->id);
    int status = sqlite3_step(read);
    if (status != SQLITE_ROW)
        return status == SQLITE_DONE ? damaged(err) : database_error(result->database, err);
    size_t count;
    *rows = chunk_rows_unpack(read, 0, event_width((enum event_kind)chunk->kind), &count);
    give_indices(result, (enum event_kind)chunk->kind, *rows, count);
    sqlite3_reset(read); // lets go of the lock, so that a recorder can commit
    return (*rows && count >= chunk->count) || damaged(err);
}

// Inlined with its `take`, which runs for every row.
__attribute__((always_inline)) static inline bool scan_chunk(struct result *result, sqlite3_stmt *read,
                                                             struct result_chunk *chunk, row_taker *take,
                                                             void *context, struct error *err)
{
    SCOPED(drop_memory) int64_t *fresh = NULL;
    if (!chunk->rows && !read_chunk(result, read, chunk, &fresh, err))
        return false;
    size_t width = event_width((enum event_kind)chunk->kind), size = chunk->count * width * sizeof *fresh;
    if (fresh && chunk->kind != EVENT_RANGE && size < result->room_for_chunks) {
        result->room_for_chunks -= size;
        chunk->rows = MOVE(fresh);
    }
    const int64_t *rows = fresh ? fresh : chunk->rows;
    for (const int64_t *row = rows; rows && row < rows + chunk->count * width; row += width)
        if (!is_below(row[0], LARGEST_TIME_NS) || !is_below(row[1], LARGEST_TIME_NS) ||
            !is_below(row[2], result->threads.count) || !take(context, row))
            return damaged(err);
    return true;
}

static bool prepare_reading(struct result *result, sqlite3_stmt **read, struct error *err)
{
    return sqlite3_prepare_v2(result->database, "SELECT count, data FROM events WHERE id = ?", -1, read,
                              NULL) == SQLITE_OK ||
           database_error(result->database, err);
}

__attribute__((always_inline)) static inline bool scan(struct result *result, enum event_kind kind,
                                                       int64_t from_ns, int64_t to_ns, row_taker *take,
                                                       void *context, struct error *err)
{
    SCOPED(drop_statement) sqlite3_stmt *read = NULL;
    bool sound = prepare_reading(result, &read, err);
    vec_each (chunk, &result->chunks)
        if (sound && chunk->kind == kind && chunk->end_ns >= from_ns && chunk->start_ns <= to_ns)
            sound = scan_chunk(result, read, chunk, take, context, err);
    return sound || error_prefix(err, "cannot read %s", result->path);
}

struct event_scan {
    const struct result *result;
    void (*visit)(void *context, const struct event *event);
    void *context;
    struct idmap still_open; // by thread; a wait may have ended since the open ones were listed
};

static bool take_event(void *context, const int64_t *row)
{
    const struct event_scan *scanning = context;
    const struct event *event = (const struct event *)row;
    bool sound = is_below(event->stack, scanning->result->stacks.count) &&
                 is_below(event->context, scanning->result->contexts.count) &&
                 is_below(event->value, LARGEST_TIME_NS);
    if (sound)
        scanning->visit(scanning->context, event);
    return sound;
}

static bool take_wait(void *context, const int64_t *row)
{
    struct event_scan *scanning = context;
    const struct result *result = scanning->result;
    const struct wait_event *wait = (const struct wait_event *)row;
    uint32_t open = idmap_get(&scanning->still_open, (uint64_t)wait->event.thread);
    if (open && wait->event.time_ns + wait->event.duration_ns - MILLISECOND >
                    result->open_waits.at[open - 1].event.time_ns)
        idmap_remove(&scanning->still_open, (uint64_t)wait->event.thread);
    return is_below(wait->kind, WAIT_KIND_COUNT) && is_below(wait->object, result->objects.count) &&
           is_below(wait->count, UINT32_MAX) && is_below(wait->whole_ns, LARGEST_TIME_NS) &&
           is_below(wait->spinning, WAIT_PARTS + 1) && is_below(wait->releaser, result->threads.count) &&
           is_below(wait->release_stack, result->stacks.count) && take_event(context, row);
}

static bool take_cohort(void *context, const int64_t *row)
{
    for (size_t column = EVENT_COLUMNS; column < HEAP_COLUMNS; column++)
        if (!is_below(row[column], LARGEST_TIME_NS))
            return false;
    return take_event(context, row);
}

static bool take_open_wait(struct event_scan *scanning, struct wait_event wait)
{
    const struct result *result = scanning->result;
    if (!is_below(wait.event.time_ns, LARGEST_TIME_NS) || !is_below(wait.event.thread, result->threads.count))
        return false;
    wait.whole_ns = wait.event.value = wait.event.duration_ns =
        MAX(result->elapsed_ns - wait.event.time_ns, 0);
    return take_wait(scanning, (const int64_t *)&wait);
}

bool result_scan(struct result *result, enum event_kind kind, int64_t from_ns, int64_t to_ns,
                 void (*visit)(void *context, const struct event *event), void *context, struct error *err)
{
    struct event_scan scanning = {result, visit, context, {0}};
    for (uint32_t i = 0; kind == EVENT_WAIT && i < result->open_waits.count; i++)
        idmap_put(&scanning.still_open, (uint64_t)result->open_waits.at[i].event.thread, i + 1);
    // The end of an open wait may be in any later chunk.
    bool sound = scan(result, kind, from_ns, scanning.still_open.count ? INT64_MAX : to_ns,
                      kind == EVENT_WAIT         ? take_wait
                      : event_is_of_cohort(kind) ? take_cohort
                                                 : take_event,
                      &scanning, err);
    vec_each (open, &result->open_waits)
        if (sound && idmap_get(&scanning.still_open, (uint64_t)open->event.thread))
            sound = take_open_wait(&scanning, *open) || damaged(err) ||
                    error_prefix(err, "cannot read %s", result->path);
    idmap_fini(&scanning.still_open);
    return sound;
}

struct range_scan {
    const struct result *result;
    range_visitor *visit; // or else the next, with a count of 1
    void (*visit_like)(void *context, const struct range_event *first, int64_t count);
    void *context;
    struct idmap still_open; // a range may have ended since the open ones were listed
};

static uint64_t identity(const struct range_event *range)
{
    return hash_word(hash_word(0, (uint64_t)range->time_ns),
                     (uint64_t)range->thread << 32 ^ (uint64_t)range->label);
}

static inline bool take_range(void *context, const int64_t *row)
{
    struct range_scan *scanning = context;
    const struct range_event *range = (const struct range_event *)row;
    if (!is_below(range->label, scanning->result->labels.count) ||
        !is_below(range->style, RANGE_STYLE_COUNT) ||
        !is_below(range->nested_ns, (size_t)range->duration_ns + 1) || !is_below(range->task, UINT32_MAX) ||
        !is_below(range->within, UINT32_MAX) || !is_below(range->payload_type, PAYLOAD_TYPE_COUNT))
        return false;
    if (scanning->still_open.count)
        idmap_remove(&scanning->still_open, identity(range));
    if (scanning->visit)
        scanning->visit(scanning->context, range);
    else if (scanning->visit_like)
        scanning->visit_like(scanning->context, range, 1);
    return true;
}

static bool scan_ranges(struct result *result, enum event_kind kind, int64_t from_ns, int64_t to_ns,
                        struct range_scan scanning, struct error *err)
{
    vec_each (range, &result->open_ranges)
        if (kind == EVENT_RANGE)
            idmap_put(&scanning.still_open, identity(range), 1);
    bool sound = scan(result, kind, from_ns, to_ns, take_range, &scanning, err);
    vec_each (range, &result->open_ranges)
        if (sound && idmap_get(&scanning.still_open, identity(range)))
            sound =
                (is_below(range->time_ns, LARGEST_TIME_NS) && is_below(range->duration_ns, LARGEST_TIME_NS) &&
                 is_below(range->thread, result->threads.count) &&
                 take_range(&scanning, (const int64_t *)range)) ||
                damaged(err) || error_prefix(err, "cannot read %s", result->path);
    idmap_fini(&scanning.still_open);
    return sound;
}

bool result_scan_ranges(struct result *result, enum event_kind kind, int64_t from_ns, int64_t to_ns,
                        range_visitor *visit, void *context, struct error *err)
{
    return scan_ranges(result, kind, from_ns, to_ns, (struct range_scan){result, visit, .context = context},
                       err);
}

struct folding {
    struct result_chunk *chunk;
    struct idmap places;
};

static bool are_alike(const struct range_event *a, const struct range_event *b)
{
    return a->duration_ns == b->duration_ns && a->nested_ns == b->nested_ns && a->label == b->label &&
           a->thread == b->thread && a->style == b->style && a->depth == b->depth &&
           a->unfinished == b->unfinished;
}

static void fold(void *context, const struct range_event *range)
{
    struct folding *folding = context;
    struct result_chunk *chunk = folding->chunk;
    uint64_t key =
        hash_word((uint64_t)range->duration_ns ^ (uint64_t)range->label << 32,
                  (uint64_t)range->nested_ns ^ (uint64_t)range->thread << 40 ^ (uint64_t)range->depth << 32);
    uint32_t place = idmap_get(&folding->places, key);
    if (!place || !are_alike(&chunk->folded.at[place - 1].first, range)) {
        vec_push(&chunk->folded, {*range, 0});
        idmap_put(&folding->places, key, place = (uint32_t)chunk->folded.count);
    }
    chunk->folded.at[place - 1].count++;
}

static bool visit_folded(const struct result_chunk *chunk, struct like_ranges_visitor visitor)
{
    vec_each (like, &chunk->folded)
        if (like->count > 1 && visitor.needs_each && visitor.needs_each(visitor.context, &like->first))
            return false;
    vec_each (like, &chunk->folded)
        visitor.visit(visitor.context, &like->first, like->count);
    return chunk->folded.count;
}

static bool scan_like_chunk(struct result *result, sqlite3_stmt *read, struct result_chunk *chunk,
                            bool is_inside, struct like_ranges_visitor visitor, struct error *err)
{
    struct folding folding = {chunk, {0}};
    struct range_scan scanning = {result, fold, .context = &folding};
    if (is_inside && !chunk->folded.count && !chunk->is_varied) {
        bool sound = scan_chunk(result, read, chunk, take_range, &scanning, err);
        idmap_fini(&folding.places);
        if (!sound) {
            vec_fini(&chunk->folded);
            return false;
        }
        size_t size = chunk->folded.capacity * sizeof *chunk->folded.at;
        chunk->is_varied = chunk->folded.count > chunk->count / 2 || size > result->room_for_chunks;
        result->room_for_chunks -= chunk->is_varied ? 0 : size;
    }
    bool is_done = is_inside && visit_folded(chunk, visitor);
    if (chunk->is_varied)
        vec_fini(&chunk->folded);
    scanning = (struct range_scan){result, .visit_like = visitor.visit, .context = visitor.context};
    return is_done || scan_chunk(result, read, chunk, take_range, &scanning, err);
}

bool result_scan_like_ranges(struct result *result, int64_t from_ns, int64_t to_ns,
                             struct like_ranges_visitor visitor, struct error *err)
{
    if (result->open_ranges.count || !result->room_for_chunks)
        return scan_ranges(
            result, EVENT_RANGE, from_ns, to_ns,
            (struct range_scan){result, .visit_like = visitor.visit, .context = visitor.context}, err);
    SCOPED(drop_statement) sqlite3_stmt *read = NULL;
    bool sound = prepare_reading(result, &read, err);
    vec_each (chunk, &result->chunks)
        if (sound && chunk->kind == EVENT_RANGE && chunk->end_ns >= from_ns && chunk->start_ns <= to_ns)
            sound = scan_like_chunk(result, read, chunk, chunk->start_ns >= from_ns && chunk->end_ns < to_ns,
                                    visitor, err);
    return sound || error_prefix(err, "cannot read %s", result->path);
}
