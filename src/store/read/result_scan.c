// Reads the events of a result file, a compressed chunk at a time. These include waits, and ranges (the spans
// of time that the program marks through NVTX). An unfinished recording lists those that are still open apart
// from the chunks.
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "store/read/event_rows.h"
#include "store/read/loading.h"

// Fails for a row that is damaged.
typedef bool row_taker(void *context, const int64_t *row);

// The last chunk of a running recording grows: what it gained since the result was opened is left out.
static bool read_chunk(struct result *result, sqlite3_stmt *read, const struct result_chunk *chunk,
                       int64_t **rows, struct error *err)
{
    sqlite3_bind_int64(read, 1, chunk->id);
    int status = sqlite3_step(read);
    if (status != SQLITE_ROW)
        return status == SQLITE_DONE ? damaged(err) : database_error(result->database, err);
    *rows = event_rows_unpack_valid(result, (enum event_kind)chunk->kind, read, chunk->count);
    sqlite3_reset(read); // lets go of the lock, so that a running recording can commit
    return *rows || damaged(err);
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
        if (!take(context, row))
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
    bool ok = prepare_reading(result, &read, err);
    vec_each (chunk, &result->chunks)
        if (ok && chunk->kind == kind && chunk->end_ns >= from_ns && chunk->start_ns <= to_ns)
            ok = scan_chunk(result, read, chunk, take, context, err);
    return ok || error_prefix(err, "cannot read %s", result->path);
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
    scanning->visit(scanning->context, (const struct event *)row);
    return true;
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
    return take_event(context, row);
}

// A wait that is still open lasts until the end of the result.
static bool take_open_wait(struct event_scan *scanning, struct wait_event wait)
{
    const struct result *result = scanning->result;
    if (!is_below(wait.event.time_ns, LARGEST_TIME_NS))
        return false;
    int64_t duration_ns = MAX(result->elapsed_ns - wait.event.time_ns, 0);
    wait.event.duration_ns = duration_ns;
    wait.event.value = duration_ns;
    wait.whole_ns = duration_ns;
    union any_event row = {.wait = wait};
    return event_rows_are_valid(result, EVENT_WAIT, row.columns, 1) && take_wait(scanning, row.columns);
}

bool result_scan(struct result *result, enum event_kind kind, int64_t from_ns, int64_t to_ns,
                 void (*visit)(void *context, const struct event *event), void *context, struct error *err)
{
    struct event_scan scanning = {result, visit, context, {0}};
    for (uint32_t i = 0; kind == EVENT_WAIT && i < result->open_waits.count; i++)
        idmap_put(&scanning.still_open, (uint64_t)result->open_waits.at[i].event.thread, i + 1);
    // The end of an open wait may be in any later chunk.
    int64_t last_ns = scanning.still_open.count ? INT64_MAX : to_ns;
    row_taker *take = kind == EVENT_WAIT ? take_wait : take_event;
    bool ok = scan(result, kind, from_ns, last_ns, take, &scanning, err);
    vec_each (open, &result->open_waits)
        if (ok && idmap_get(&scanning.still_open, (uint64_t)open->event.thread))
            ok = take_open_wait(&scanning, *open) || damaged(err) ||
                 error_prefix(err, "cannot read %s", result->path);
    idmap_fini(&scanning.still_open);
    return ok;
}

struct range_scan {
    const struct result *result;
    range_visitor *visit; // if this is NULL, `visit_like` is called with a count of 1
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
    if (range->nested_ns > range->duration_ns)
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
    bool ok = scan(result, kind, from_ns, to_ns, take_range, &scanning, err);
    vec_each (range, &result->open_ranges) {
        if (!ok || !idmap_get(&scanning.still_open, identity(range)))
            continue;
        const int64_t *row = (const int64_t *)range;
        bool is_valid = event_rows_are_valid(result, EVENT_RANGE, row, 1) && take_range(&scanning, row);
        ok = is_valid || damaged(err) || error_prefix(err, "cannot read %s", result->path);
    }
    idmap_fini(&scanning.still_open);
    return ok;
}

bool result_scan_ranges(struct result *result, enum event_kind kind, int64_t from_ns, int64_t to_ns,
                        range_visitor *visit, void *context, struct error *err)
{
    return scan_ranges(result, kind, from_ns, to_ns, (struct range_scan){result, visit, .context = context},
                       err);
}

// Folding keeps the ranges of a chunk that are alike as one, with a count. Later scans then visit only those.
struct folding {
    struct result_chunk *chunk;
    struct idmap positions; // from a hash of a range to its index in `folded`, plus 1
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
    uint32_t position = idmap_get(&folding->positions, key);
    if (!position || !are_alike(&chunk->folded.at[position - 1].first, range)) {
        vec_push(&chunk->folded, {*range, 0});
        position = (uint32_t)chunk->folded.count;
        idmap_put(&folding->positions, key, position);
    }
    chunk->folded.at[position - 1].count++;
}

// Returns false if it has visited nothing, because the ranges must be visited one by one.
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
        bool ok = scan_chunk(result, read, chunk, take_range, &scanning, err);
        idmap_fini(&folding.positions);
        if (!ok) {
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
    bool ok = prepare_reading(result, &read, err);
    vec_each (chunk, &result->chunks)
        if (ok && chunk->kind == EVENT_RANGE && chunk->end_ns >= from_ns && chunk->start_ns <= to_ns)
            ok = scan_like_chunk(result, read, chunk, chunk->start_ns >= from_ns && chunk->end_ns < to_ns,
                                 visitor, err);
    return ok || error_prefix(err, "cannot read %s", result->path);
}
