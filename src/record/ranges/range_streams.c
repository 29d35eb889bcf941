#include "record/ranges/range_streams.h"

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/hash.h"
#include "record/ranges/lent_ranges.h"
#include "record/ranges/payload.h"

_Static_assert((int)WIRE_SIGNED == PAYLOAD_SIGNED && (int)WIRE_UNSIGNED == PAYLOAD_UNSIGNED &&
                   (int)WIRE_DOUBLE == PAYLOAD_DOUBLE,
               "a number's type is stored as it comes");

struct range_stream *range_streams_find(const struct range_streams *streams, pid_t tid)
{
    uint32_t place = idmap_get(&streams->by_tid, (uint32_t)tid);
    return place ? &streams->readers.at[place - 1] : NULL;
}

struct range_stream *range_streams_find_or_add(struct range_streams *streams, pid_t tid)
{
    struct range_stream *reader = range_streams_find(streams, tid);
    if (reader)
        return reader;
    uint32_t index =
        streams->spare.count ? streams->spare.at[--streams->spare.count] : (uint32_t)streams->readers.count;
    reader = vec_slot(&streams->readers, index);
    int64_t now_ns = tick_clock_time(streams->log->clock, streams->log->clock->anchor.ticks);
    *reader = (struct range_stream){.tid = tid,
                                    .ranges.thread = thread_set_find(streams->threads, tid, now_ns)->id};
    idmap_put(&streams->by_tid, (uint32_t)tid, index + 1);
    return reader;
}

static uint32_t words_used(const struct range_streams *streams, const struct range_stream *reader)
{
    uint64_t used = reader->block ? atomic_load_explicit(&wire_block_at(streams->ring, reader->block)->used,
                                                         memory_order_acquire)
                                  : 0;
    return (uint32_t)MIN(used, WIRE_BLOCK_WORDS);
}

// Reads up to the word `end`, but nothing that is later than `until_ns`. A push, pop or mark begins with a
// word that packs the action, the slot (which of the thread's stacks, one for each NVTX domain), the
// payload's type and the time. A label is a range's domain and name.
static void read_block(struct range_streams *streams, struct range_stream *reader, uint32_t end,
                       int64_t until_ns)
{
    if (reader->read >= end)
        return;
    const uint64_t *words = wire_block_at(streams->ring, reader->block)->words;
    const struct tick_clock clock = *streams->log->clock;
    struct range_opening opening = {0};
    uint64_t label_hash = 0;
    uint32_t at = reader->read;

    while (at < end) {
        __builtin_prefetch(words + at + 64); // they are in another core's cache
        uint64_t word = words[at];
        uint32_t action = word & 3, slot = word >> WIRE_SLOT_SHIFT & (WIRE_SLOTS - 1);
        opening.time_ns = tick_clock_time(&clock, word >> WIRE_TICKS_SHIFT);
        if (opening.time_ns > until_ns)
            break;
        if (action == WIRE_POP) {
            open_ranges_pop(&streams->open, &reader->ranges, slot, opening.time_ns);
            at++;
            continue;
        }
        opening.payload_type = word >> WIRE_PAYLOAD_SHIFT & 3;
        uint32_t first = at;
        at += opening.payload_type ? 3 : 2; // the word, the label's hash, and perhaps a payload
        if (at > end)
            break;
        opening.payload = opening.payload_type ? (int64_t)words[first + 2] : 0;
        if (words[first + 1] != label_hash || !opening.label.id) {
            label_hash = words[first + 1];
            opening.label = label_table_find(&streams->log->labels, label_hash);
        }
        if (action == WIRE_PUSH)
            open_ranges_push(&streams->open, &reader->ranges, slot, &opening);
        else
            open_ranges_mark(&streams->open, &reader->ranges, &opening);
    }
    reader->read = at;
}

void range_streams_read_to(struct range_streams *streams, struct range_stream *reader,
                           struct wire_place place)
{
    if (reader->block && place.block == reader->block)
        read_block(streams, reader, MIN(place.used, WIRE_BLOCK_WORDS), INT64_MAX);
}

void range_streams_read_until(struct range_streams *streams, struct range_stream *reader, int64_t time_ns)
{
    // A label in what is read here was sent before its use, and so before the other thread's record.
    read_block(streams, reader, words_used(streams, reader),
               time_ns - streams->log->clock->start_ns - MICROSECOND);
}

static void change_block(struct range_streams *streams, struct range_stream *reader, uint32_t next)
{
    read_block(streams, reader, words_used(streams, reader), INT64_MAX);
    if (reader->block)
        streams->shared->blocks_taken[(reader->block - 1) / 64] &= ~(UINT64_C(1) << (reader->block - 1) % 64);
    reader->block = next;
    reader->read = 0;
    reader->seen = (struct wire_place){0};
    streams->highest_block = MAX(streams->highest_block, next);
}

void range_streams_begin_round(struct range_streams *streams)
{
    vec_each (reader, &streams->readers)
        reader->seen = (struct wire_place){(uint16_t)reader->block, (uint16_t)words_used(streams, reader)};
    if (streams->shared->label_generation != streams->log->labels.generation)
        streams->shared->label_generation = streams->log->labels.generation;
}

static void count_losses(struct range_streams *streams)
{
    struct range_log *log = streams->log;
    uint64_t lost = streams->shared->lost_ranges;
    int64_t stalled_ns = streams->shared->stalled_ns & ((INT64_C(1) << 56) - 1);
    log->lost += lost - streams->lost;
    log->stalled_ns += stalled_ns - streams->stalled_ns;
    streams->lost = lost;
    streams->stalled_ns = stalled_ns;
    for (int i = 0; i < WIRE_ODDITY_COUNT; i++) {
        uint64_t count = streams->shared->oddities[i];
        log->oddities[i] += count - streams->oddities[i];
        streams->oddities[i] = count;
    }
}

void range_streams_end_round(struct range_streams *streams)
{
    vec_each (reader, &streams->readers)
        range_streams_read_to(streams, reader, reader->seen);
    count_losses(streams);
}

static void decode_payload(struct range_streams *streams, const struct wire_range *range,
                           const unsigned char *parts, size_t size, struct range_opening *opening)
{
    struct range_log *log = streams->log;
    SCOPED(payload_decoder_fini)
    struct payload_decoder decoder = {
        .definitions = &streams->definitions, .labels = &log->labels, .domain = opening->label.domain};
    payload_decode_parts(&decoder, range->argument, parts, size);
    opening->payload_type = PAYLOAD_JSON;
    opening->payload = range_log_put_payload(log, decoder.json.at);
    if (opening->label.has_no_name && decoder.message.count) {
        struct label_description description = {
            .domain = opening->label.domain, .name = decoder.message.at, .color = -1};
        uint64_t hash = hash_bytes(range->label, decoder.message.at, decoder.message.count);
        opening->label = label_table_add(&log->labels, hash, &description);
    }
}

static struct range_opening opening_of(struct range_streams *streams, const struct wire_range *range,
                                       const unsigned char *rest, size_t size)
{
    struct range_opening opening = {label_table_find(&streams->log->labels, range->label),
                                    tick_clock_time(streams->log->clock, range->ticks), 0, PAYLOAD_NONE};
    if (range->payload == WIRE_PARTS) {
        decode_payload(streams, range, rest, size, &opening);
    } else if (range->payload && range->payload < WIRE_PARTS) {
        opening.payload_type = range->payload;
        opening.payload = (int64_t)range->argument;
    }
    return opening;
}

// Adds ITT metadata to its range. If no such range is open it becomes a mark, which is named by its key.
// WIRE_IDENTIFY gives the innermost pushed range an id, WIRE_DESCRIBE adds a key and its values to a range,
// and WIRE_DESCRIBE_RUN has those for no range.
static void take_metadata(struct range_streams *streams, struct thread_ranges *thread,
                          const struct wire_range *range, const unsigned char *parts, size_t size)
{
    struct range_log *log = streams->log;
    uint64_t domain = range->label & ~(uint64_t)WIRE_DOMAIN_FLAGS;
    struct metadata *metadata = NULL;
    if (range->action != WIRE_DESCRIBE_RUN)
        metadata = open_ranges_metadata(&streams->open, thread, domain,
                                        range->action == WIRE_DESCRIBE ? range->id : 0);
    if (range->action == WIRE_IDENTIFY) {
        if (metadata)
            metadata->id = range->id;
        return;
    }
    SCOPED(payload_decoder_fini)
    struct payload_decoder decoder = {
        .definitions = &streams->definitions, .labels = &log->labels, .domain = domain};
    payload_decode_key_and_values(&decoder, parts, size);
    const char *key = buffer_text(&decoder.message);
    if (metadata) {
        log->oddities[WIRE_PAYLOAD_CUT] += !metadata_add(metadata, key, decoder.json.at);
        return;
    }
    struct label_description description = {.domain = domain, .name = key, .color = -1};
    struct range_opening opening = {.time_ns = tick_clock_time(log->clock, range->ticks),
                                    .payload_type = PAYLOAD_JSON};
    opening.label = label_table_add(&log->labels, hash_bytes(domain + 1, key, strlen(key)), &description);
    opening.payload = range_log_put_payload(log, decoder.json.at);
    open_ranges_mark(&streams->open, thread, &opening);
}

// A forked child may end a range that its parent started. The id then has the parent's pid in it.
static bool is_from_parent(const struct range_streams *streams, uint64_t id)
{
    uint64_t pid = id >> WIRE_PID_SHIFT;
    return streams->forked && pid && pid != (uint64_t)streams->pid;
}

static bool take_range(struct range_streams *streams, const struct wire_range *range,
                       const unsigned char *rest, size_t size)
{
    struct open_ranges *open = &streams->open;
    if (range->action == WIRE_CONTEXT_END) { // it belongs to no thread
        inheritances_remove(&open->inheritances, range->id);
        return true;
    }
    struct range_stream *reader = range_streams_find_or_add(streams, range->tid);
    struct thread_ranges *thread = &reader->ranges;
    uint32_t slot = range->slot % WIRE_SLOTS;
    int64_t time_ns = tick_clock_time(streams->log->clock, range->ticks);
    range_streams_read_to(streams, reader, range->place);
    // WIRE_EVENT is a start that becomes a mark if no end follows. WIRE_RESUME says that a generator runs,
    // and starts its range if need be. WIRE_SPAN is a whole range, with its times in `id` and `argument`.
    bool starts = range->action == WIRE_START || range->action == WIRE_EVENT ||
                  (range->action == WIRE_RESUME && range->label &&
                   (range->argument & WIRE_FIRST_RUN || !open_ranges_has(open, range->id)));
    struct range_opening opening = {0};
    if (starts || range->action == WIRE_PUSH || range->action == WIRE_MARK || range->action == WIRE_SPAN)
        opening = opening_of(streams, range, rest, size);
    if (starts)
        open_ranges_start(open, thread, range->id, &opening)->may_be_mark = range->action == WIRE_EVENT;

    switch (range->action) {
    case WIRE_PUSH:
        open_ranges_push(open, thread, slot, &opening);
        return true;
    case WIRE_POP:
        open_ranges_lift(thread, slot, range->id);
        open_ranges_pop(open, thread, slot, time_ns);
        return true;
    case WIRE_MARK:
        open_ranges_mark(open, thread, &opening);
        return true;
    case WIRE_END:
        if (!open_ranges_end(open, thread, range->id, time_ns) && !is_from_parent(streams, range->id))
            streams->log->oddities[ODDITY_UNKNOWN_END]++;
        return true;
    // The range belongs to the asyncio task whose contextvars.Context is at `argument`.
    case WIRE_BIND:
        open_ranges_bind(open, thread, range->id, range->argument);
        return true;
    // So does the thread's next push or mark.
    case WIRE_IN_TASK:
        thread->next_context = range->argument & ~UINT64_C(1);
        return true;
    case WIRE_INHERIT:
        open_ranges_inherit(open, thread, range->id, range->argument);
        return true;
    case WIRE_RESUME:
        open_ranges_resume(open, thread, range->id, range->argument & WIRE_AWAITED);
        return true;
    case WIRE_SUSPEND:
        open_ranges_suspend(open, thread, range->id, time_ns);
        return true;
    // An end, of a range that may never have started.
    case WIRE_RETURN:
        open_ranges_end(open, thread, range->id, time_ns);
        return true;
    // Records were lost. The slot has `argument` ranges, of which the first `id` are the old ones.
    case WIRE_RESYNC:
        open_ranges_resync(open, thread, slot, range->id, range->argument, time_ns);
        return true;
    case WIRE_SPAN:
        opening.time_ns = tick_clock_time(streams->log->clock, MIN(range->id, range->ticks));
        open_ranges_put_whole(open, thread, &opening,
                              tick_clock_time(streams->log->clock, MIN(range->argument, range->ticks)));
        return true;
    case WIRE_IDENTIFY:
    case WIRE_DESCRIBE:
    case WIRE_DESCRIBE_RUN:
        take_metadata(streams, thread, range, rest, size);
        return true;
    default:
        return starts;
    }
}

static void take_name(struct range_streams *streams, const struct wire_name *name, const char *text)
{
    if (name->what == WIRE_STRING)
        label_table_add_string(&streams->log->labels, name->handle, text);
    else if (name->what == WIRE_CATEGORY)
        definitions_add(&streams->definitions, DEFINED_CATEGORY, name->handle, name->number, text,
                        strlen(text));
    else if (name->what == WIRE_SYNC_TYPE || name->what == WIRE_SYNC_NAME)
        definitions_add(&streams->definitions,
                        name->what == WIRE_SYNC_TYPE ? DEFINED_SYNC_TYPE : DEFINED_SYNC_NAME, 0, name->handle,
                        text, strlen(text));
    else if (name->what == WIRE_THREAD)
        thread_set_name(streams->threads, (pid_t)name->number, text);
    else
        intern_text(&streams->log->functions_found, text);
}

static void take_label(struct range_streams *streams, const struct wire_label *label, const char *text)
{
    struct label_table *labels = &streams->log->labels;
    const char *category_name = NULL;
    if (label->category)
        category_name =
            definitions_find(&streams->definitions, DEFINED_CATEGORY, label->domain, label->category).bytes;
    struct label_description description = {
        .domain = label->domain,
        .name = label->registered ? label_table_string(labels, label->registered) : text,
        .category_name = category_name,
        .category = label->category,
        .color = label->has_color ? (int64_t)label->color : -1,
    };
    label_table_add(labels, label->label, &description);
}

// A schema is looked up by a label's domain, which has no flags, so it is stored without them too.
static void take_schema(struct range_streams *streams, struct wire_schema *schema, size_t size)
{
    struct wire_entry *entries = (struct wire_entry *)(schema + 1);
    for (size_t i = 0; i < (size - sizeof *schema) / sizeof *entries; i++) {
        entries[i].name[sizeof entries->name - 1] = '\0';
        entries[i].semantics.unit[sizeof entries->semantics.unit - 1] = '\0';
    }
    definitions_add(&streams->definitions, DEFINED_SCHEMA, schema->domain & ~(uint64_t)WIRE_DOMAIN_FLAGS,
                    schema->id, schema, size);
}

static void take_counter(struct range_streams *streams, struct wire_counter *counter)
{
    counter->name[sizeof counter->name - 1] = '\0';
    counter->semantics.unit[sizeof counter->semantics.unit - 1] = '\0';
    definitions_add(&streams->definitions, DEFINED_COUNTER, counter->domain & ~(uint64_t)WIRE_DOMAIN_FLAGS,
                    counter->id, counter, sizeof *counter);
}

static void take_scope(struct range_streams *streams, const struct wire_scope *scope, const char *path)
{
    enum { LONGEST_PATH = 1024 };
    uint64_t domain = scope->domain & ~(uint64_t)WIRE_DOMAIN_FLAGS;
    const char *parent = definitions_find(&streams->definitions, DEFINED_SCOPE, domain, scope->parent).bytes;
    parent = parent ? parent : "";
    path += strspn(path, "/");
    SCOPED(drop_memory) char *whole = alloc_printf("%s%s%s", parent, *parent && *path ? "/" : "", path);
    definitions_add(&streams->definitions, DEFINED_SCOPE, domain, scope->id, whole,
                    strnlen(whole, LONGEST_PATH));
}

static bool take_count(struct range_streams *streams, struct wire_count *count, size_t size)
{
    count->domain &= ~(uint64_t)WIRE_DOMAIN_FLAGS;
    if (count->tid > 0)
        counters_add(&streams->counters, streams->log, &streams->definitions, streams->pid,
                     range_streams_find_or_add(streams, count->tid)->ranges.thread, count,
                     (const unsigned char *)(count + 1), size - sizeof *count);
    return count->tid > 0;
}

bool range_streams_take(struct range_streams *streams, const struct ring_record *record)
{
    static const size_t least[] = {
        [WIRE_BLOCK] = sizeof(struct wire_range),   [WIRE_RANGE] = sizeof(struct wire_range),
        [WIRE_NAME] = sizeof(struct wire_name),     [WIRE_LABEL] = sizeof(struct wire_label),
        [WIRE_SCHEMA] = sizeof(struct wire_schema), [WIRE_COUNTER] = sizeof(struct wire_counter),
        [WIRE_COUNT] = sizeof(struct wire_count),   [WIRE_SCOPE] = sizeof(struct wire_scope)};
    if (record->kind >= COUNT_OF(least) || !least[record->kind] || record->size < least[record->kind])
        return false;
    if (record->kind == WIRE_BLOCK || record->kind == WIRE_RANGE) {
        struct wire_range range;
        memcpy(&range, record->payload, sizeof range);
        if (range.tid <= 0 ||
            (record->kind == WIRE_BLOCK && range.place.block > wire_block_count(streams->ring->capacity)))
            return false;
        if (record->kind == WIRE_RANGE)
            return take_range(streams, &range, (const unsigned char *)record->payload + sizeof range,
                              record->size - sizeof range);
        change_block(streams, range_streams_find_or_add(streams, range.tid), range.place.block);
        return true;
    }
    SCOPED(drop_memory) void *copy = alloc_copy(record->payload, record->size);
    const char *text = (const char *)copy + least[record->kind];
    if (record->kind == WIRE_NAME)
        take_name(streams, copy, text);
    else if (record->kind == WIRE_LABEL)
        take_label(streams, copy, text);
    else if (record->kind == WIRE_SCHEMA)
        take_schema(streams, copy, record->size);
    else if (record->kind == WIRE_COUNTER)
        take_counter(streams, copy);
    else if (record->kind == WIRE_SCOPE)
        take_scope(streams, copy, text);
    return record->kind != WIRE_COUNT || take_count(streams, copy, record->size);
}

context_id range_streams_context(struct range_streams *streams, const struct wire_sample *sample,
                                 context_id outer)
{
    struct range_stream *reader = range_streams_find(streams, sample->tid);
    if (!reader || sample->place.block == WIRE_PLACE_UNKNOWN)
        return outer;
    range_streams_read_to(streams, reader, sample->place);
    reader->python_context = sample->python_context;
    context_id of_job = lent_ranges_context(streams, reader, sample->time_ns, outer);
    return open_ranges_context(&streams->open, &reader->ranges, sample->python_context, of_job);
}

context_id range_streams_context_of_caller(struct range_streams *streams, pid_t tid,
                                           const struct wire_sample *sample)
{
    bool is_alone = streams->by_tid.count == 1 && streams->readers.count == 1;
    struct range_stream *caller = tid        ? range_streams_find(streams, tid)
                                  : is_alone ? streams->readers.at
                                             : NULL;
    if (!caller || caller->tid == sample->tid)
        return 0;
    range_streams_read_until(streams, caller, sample->time_ns);
    context_id of_job = lent_ranges_context(streams, caller, sample->time_ns, 0);
    return open_ranges_context(&streams->open, &caller->ranges, caller->python_context, of_job);
}

struct wire_place range_streams_place(const struct range_streams *streams, pid_t tid)
{
    const struct range_stream *reader = range_streams_find(streams, tid);
    return reader ? reader->seen : (struct wire_place){0};
}

static size_t end_reader(struct range_streams *streams, struct range_stream *reader, int64_t time_ns)
{
    size_t left_open = open_ranges_end_thread(&streams->open, &reader->ranges, time_ns);
    idmap_remove(&streams->by_tid, (uint32_t)reader->tid);
    vec_push(&streams->spare, (uint32_t)(reader - streams->readers.at));
    *reader = (struct range_stream){0};
    return left_open;
}

void range_streams_end_thread(struct range_streams *streams, pid_t tid, int64_t time_ns)
{
    struct range_stream *reader = range_streams_find(streams, tid);
    if (reader) {
        change_block(streams, reader, WIRE_NO_BLOCK);
        streams->log->oddities[ODDITY_LEFT_OPEN] += end_reader(streams, reader, time_ns);
    }
}

void range_streams_list_open(const struct range_streams *streams, int64_t time_ns, range_vec *out)
{
    vec_each (reader, &streams->readers)
        open_ranges_list(&streams->open, &reader->ranges, time_ns, out);
    open_ranges_list(&streams->open, NULL, time_ns, out);
}

void range_streams_list_labels(const struct range_streams *streams, id_vec *out)
{
    open_ranges_list_labels(&streams->open, NULL, out);
    vec_each (reader, &streams->readers)
        open_ranges_list_labels(&streams->open, &reader->ranges, out);
}

void range_streams_finish(struct range_streams *streams, int64_t time_ns, bool lives_on)
{
    size_t left_open = 0;
    vec_each (reader, &streams->readers)
        if (!lives_on)
            read_block(streams, reader, words_used(streams, reader), INT64_MAX);
    vec_each (reader, &streams->readers)
        time_ns = MAX(time_ns, reader->ranges.latest_ns);
    vec_each (reader, &streams->readers)
        left_open += reader->tid ? end_reader(streams, reader, time_ns) : 0;
    left_open += open_ranges_finish(&streams->open, time_ns);
    streams->log->oddities[ODDITY_LEFT_OPEN] += lives_on ? 0 : left_open;
    count_losses(streams);
}

void range_streams_fini(struct range_streams *streams)
{
    vec_fini(&streams->readers);
    vec_fini(&streams->spare);
    idmap_fini(&streams->by_tid);
    definitions_fini(&streams->definitions);
    counters_fini(&streams->counters);
}
