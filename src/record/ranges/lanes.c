#include "record/ranges/lanes.h"

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/hash.h"
#include "record/ranges/payload.h"

_Static_assert((int)WIRE_SIGNED == PAYLOAD_SIGNED && (int)WIRE_UNSIGNED == PAYLOAD_UNSIGNED &&
                   (int)WIRE_DOUBLE == PAYLOAD_DOUBLE,
               "a number's type is stored as it comes");

static struct lane_reader *find(const struct lanes *lanes, pid_t tid)
{
    uint32_t place = idmap_get(&lanes->by_tid, (uint32_t)tid);
    return place ? &lanes->readers.at[place - 1] : NULL;
}

static struct lane_reader *find_or_add(struct lanes *lanes, pid_t tid)
{
    struct lane_reader *reader = find(lanes, tid);
    if (reader)
        return reader;
    uint32_t index =
        lanes->spare.count ? lanes->spare.at[--lanes->spare.count] : (uint32_t)lanes->readers.count;
    reader = vec_slot(&lanes->readers, index);
    int64_t now_ns = tick_clock_time(&lanes->log->clock, lanes->log->clock.anchor.ticks);
    *reader =
        (struct lane_reader){.tid = tid, .ranges.thread = thread_set_find(lanes->threads, tid, now_ns)->id};
    idmap_put(&lanes->by_tid, (uint32_t)tid, index + 1);
    return reader;
}

static uint32_t words_used(const struct lanes *lanes, const struct lane_reader *reader)
{
    uint64_t used = reader->block ? atomic_load_explicit(&wire_block_at(lanes->ring, reader->block)->used,
                                                         memory_order_acquire)
                                  : 0;
    return (uint32_t)MIN(used, WIRE_BLOCK_WORDS);
}

// Reads up to the word `end`, but nothing that is later than `until_ns`.
static void read_block(struct lanes *lanes, struct lane_reader *reader, uint32_t end, int64_t until_ns)
{
    if (reader->read >= end)
        return;
    const uint64_t *words = wire_block_at(lanes->ring, reader->block)->words;
    const struct tick_clock clock = lanes->log->clock;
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
            open_ranges_pop(&lanes->open, &reader->ranges, slot, opening.time_ns);
            at++;
            continue;
        }
        opening.payload_type = word >> WIRE_PAYLOAD_SHIFT & 3;
        uint32_t first = at;
        if ((at += opening.payload_type ? 3 : 2) > end)
            break;
        opening.payload = opening.payload_type ? (int64_t)words[first + 2] : 0;
        if (words[first + 1] != label_hash || !opening.label.id)
            opening.label = label_book_find(&lanes->log->book, label_hash = words[first + 1]);
        if (action == WIRE_PUSH)
            open_ranges_push(&lanes->open, &reader->ranges, slot, &opening);
        else
            open_ranges_mark(&lanes->open, &reader->ranges, &opening);
    }
    reader->read = at;
}

static void read_to(struct lanes *lanes, struct lane_reader *reader, struct wire_place place)
{
    if (reader->block && place.block == reader->block)
        read_block(lanes, reader, MIN(place.used, WIRE_BLOCK_WORDS), INT64_MAX);
}

static void change_block(struct lanes *lanes, struct lane_reader *reader, uint32_t next)
{
    read_block(lanes, reader, words_used(lanes, reader), INT64_MAX);
    if (reader->block)
        lanes->shared->blocks_taken[(reader->block - 1) / 64] &= ~(UINT64_C(1) << (reader->block - 1) % 64);
    reader->block = next;
    reader->read = 0;
    reader->seen = (struct wire_place){0};
    lanes->highest_block = MAX(lanes->highest_block, next);
}

void lanes_begin_round(struct lanes *lanes)
{
    vec_each (reader, &lanes->readers)
        reader->seen = (struct wire_place){(uint16_t)reader->block, (uint16_t)words_used(lanes, reader)};
    if (lanes->shared->label_generation != lanes->log->book.generation)
        lanes->shared->label_generation = lanes->log->book.generation;
}

static void count_losses(struct lanes *lanes)
{
    struct range_log *log = lanes->log;
    uint64_t lost = lanes->shared->lost_ranges;
    int64_t stalled_ns = lanes->shared->stalled_ns & ((INT64_C(1) << 56) - 1);
    log->lost += lost - lanes->lost;
    log->stalled_ns += stalled_ns - lanes->stalled_ns;
    lanes->lost = lost;
    lanes->stalled_ns = stalled_ns;
    for (int i = 0; i < WIRE_ODDITY_COUNT; i++) {
        uint64_t count = lanes->shared->oddities[i];
        log->oddities[i] += count - lanes->oddities[i];
        lanes->oddities[i] = count;
    }
}

void lanes_end_round(struct lanes *lanes)
{
    vec_each (reader, &lanes->readers)
        read_to(lanes, reader, reader->seen);
    count_losses(lanes);
}

static void decode_payload(struct lanes *lanes, const struct wire_range *range, const unsigned char *parts,
                           size_t size, struct range_opening *opening)
{
    struct range_log *log = lanes->log;
    SCOPED(payload_decoder_fini)
    struct payload_decoder decoder = {
        .definitions = &lanes->definitions, .book = &log->book, .domain = opening->label.domain};
    payload_decode_parts(&decoder, range->argument, parts, size);
    opening->payload_type = PAYLOAD_JSON;
    opening->payload = range_log_put_payload(log, decoder.json.at);
    if (opening->label.has_no_name && decoder.message.count)
        opening->label =
            label_book_add(&log->book, hash_bytes(range->label, decoder.message.at, decoder.message.count),
                           &(struct label_description){
                               .domain = opening->label.domain, .name = decoder.message.at, .color = -1});
}

static struct range_opening opening_of(struct lanes *lanes, const struct wire_range *range,
                                       const unsigned char *rest, size_t size)
{
    struct range_opening opening = {label_book_find(&lanes->log->book, range->label),
                                    tick_clock_time(&lanes->log->clock, range->ticks), 0, PAYLOAD_NONE};
    if (range->payload == WIRE_PARTS) {
        decode_payload(lanes, range, rest, size, &opening);
    } else if (range->payload && range->payload < WIRE_PARTS) {
        opening.payload_type = range->payload;
        opening.payload = (int64_t)range->argument;
    }
    return opening;
}

// What is no open range's becomes a mark, named by its key.
static void take_metadata(struct lanes *lanes, struct thread_ranges *thread, const struct wire_range *range,
                          const unsigned char *parts, size_t size)
{
    struct range_log *log = lanes->log;
    uint64_t domain = range->label & ~(uint64_t)WIRE_DOMAIN_FLAGS;
    struct metadata *metadata = range->action == WIRE_DESCRIBE_RUN
                                    ? NULL
                                    : open_ranges_metadata(&lanes->open, thread, domain,
                                                           range->action == WIRE_DESCRIBE ? range->id : 0);
    if (range->action == WIRE_IDENTIFY) {
        if (metadata)
            metadata->id = range->id;
        return;
    }
    SCOPED(payload_decoder_fini)
    struct payload_decoder decoder = {
        .definitions = &lanes->definitions, .book = &log->book, .domain = domain};
    payload_decode_key_and_values(&decoder, parts, size);
    const char *key = buffer_text(&decoder.message);
    if (metadata) {
        log->oddities[WIRE_PAYLOAD_CUT] += !metadata_add(metadata, key, decoder.json.at);
        return;
    }
    struct label_description description = {.domain = domain, .name = key, .color = -1};
    open_ranges_mark(&lanes->open, thread,
                     &(struct range_opening){
                         label_book_add(&log->book, hash_bytes(domain + 1, key, strlen(key)), &description),
                         tick_clock_time(&log->clock, range->ticks),
                         range_log_put_payload(log, decoder.json.at), PAYLOAD_JSON});
}

static bool take_range(struct lanes *lanes, const struct wire_range *range, const unsigned char *rest,
                       size_t size)
{
    struct open_ranges *open = &lanes->open;
    struct lane_reader *reader = find_or_add(lanes, range->tid);
    struct thread_ranges *thread = &reader->ranges;
    uint32_t slot = range->slot % WIRE_SLOTS;
    int64_t time_ns = tick_clock_time(&lanes->log->clock, range->ticks);
    read_to(lanes, reader, range->place);
    bool starts = range->action == WIRE_START || range->action == WIRE_EVENT ||
                  (range->action == WIRE_RESUME && range->label &&
                   (range->argument & WIRE_FIRST_RUN || !open_ranges_has(open, range->id)));
    struct range_opening opening = {0};
    if (starts || range->action == WIRE_PUSH || range->action == WIRE_MARK || range->action == WIRE_SPAN)
        opening = opening_of(lanes, range, rest, size);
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
    case WIRE_END: // a fork child may end what its parent started
        if (!open_ranges_end(open, thread, range->id, time_ns))
            lanes->log->oddities[ODDITY_UNKNOWN_END] += !lanes->forked || !(range->id >> WIRE_PID_SHIFT) ||
                                                        range->id >> WIRE_PID_SHIFT == (uint64_t)lanes->pid;
        return true;
    case WIRE_BIND:
        open_ranges_bind(open, thread, range->id, range->argument);
        return true;
    case WIRE_IN_TASK:
        thread->next_context = range->argument & ~UINT64_C(1);
        return true;
    case WIRE_RESUME:
        open_ranges_resume(open, thread, range->id, range->argument & WIRE_AWAITED);
        return true;
    case WIRE_SUSPEND:
        open_ranges_suspend(open, thread, range->id, time_ns);
        return true;
    case WIRE_RETURN:
        open_ranges_end(open, thread, range->id, time_ns);
        return true;
    case WIRE_RESYNC:
        open_ranges_resync(open, thread, slot, range->id, range->argument, time_ns);
        return true;
    case WIRE_SPAN:
        opening.time_ns = tick_clock_time(&lanes->log->clock, MIN(range->id, range->ticks));
        open_ranges_put_whole(open, thread, &opening,
                              tick_clock_time(&lanes->log->clock, MIN(range->argument, range->ticks)));
        return true;
    case WIRE_IDENTIFY:
    case WIRE_DESCRIBE:
    case WIRE_DESCRIBE_RUN:
        take_metadata(lanes, thread, range, rest, size);
        return true;
    default:
        return starts;
    }
}

static void take_name(struct lanes *lanes, const struct wire_name *name, const char *text)
{
    if (name->what == WIRE_STRING)
        label_book_add_string(&lanes->log->book, name->handle, text);
    else if (name->what == WIRE_CATEGORY)
        definitions_add(&lanes->definitions, DEFINED_CATEGORY, name->handle, name->number, text,
                        strlen(text));
    else if (name->what == WIRE_SYNC_TYPE || name->what == WIRE_SYNC_NAME)
        definitions_add(&lanes->definitions,
                        name->what == WIRE_SYNC_TYPE ? DEFINED_SYNC_TYPE : DEFINED_SYNC_NAME, 0, name->handle,
                        text, strlen(text));
    else if (name->what == WIRE_THREAD)
        thread_set_name(lanes->threads, (pid_t)name->number, text);
    else
        intern_text(&lanes->log->functions_found, text);
}

static void take_label(struct lanes *lanes, const struct wire_label *label, const char *text)
{
    struct label_book *book = &lanes->log->book;
    struct label_description description = {
        .domain = label->domain,
        .name = label->registered ? label_book_string(book, label->registered) : text,
        .category_name = label->category ? definitions_find(&lanes->definitions, DEFINED_CATEGORY,
                                                            label->domain, label->category)
                                               .bytes
                                         : NULL,
        .category = label->category,
        .color = label->has_color ? (int64_t)label->color : -1,
    };
    label_book_add(book, label->label, &description);
}

// Schemas go by a label's domain, which has no flags.
static void take_schema(struct lanes *lanes, struct wire_schema *schema, size_t size)
{
    struct wire_entry *entries = (struct wire_entry *)(schema + 1);
    for (size_t i = 0; i < (size - sizeof *schema) / sizeof *entries; i++)
        entries[i].name[sizeof entries->name - 1] =
            entries[i].semantics.unit[sizeof entries->semantics.unit - 1] = '\0';
    definitions_add(&lanes->definitions, DEFINED_SCHEMA, schema->domain & ~(uint64_t)WIRE_DOMAIN_FLAGS,
                    schema->id, schema, size);
}

static void take_counter(struct lanes *lanes, struct wire_counter *counter)
{
    counter->name[sizeof counter->name - 1] = counter->semantics.unit[sizeof counter->semantics.unit - 1] =
        '\0';
    definitions_add(&lanes->definitions, DEFINED_COUNTER, counter->domain & ~(uint64_t)WIRE_DOMAIN_FLAGS,
                    counter->id, counter, sizeof *counter);
}

static void take_scope(struct lanes *lanes, const struct wire_scope *scope, const char *path)
{
    enum { LONGEST_PATH = 1024 };
    uint64_t domain = scope->domain & ~(uint64_t)WIRE_DOMAIN_FLAGS;
    const char *parent = definitions_find(&lanes->definitions, DEFINED_SCOPE, domain, scope->parent).bytes;
    parent = parent ? parent : "";
    path += strspn(path, "/");
    SCOPED(drop_memory) char *whole = alloc_printf("%s%s%s", parent, *parent && *path ? "/" : "", path);
    definitions_add(&lanes->definitions, DEFINED_SCOPE, domain, scope->id, whole,
                    strnlen(whole, LONGEST_PATH));
}

static bool take_count(struct lanes *lanes, struct wire_count *count, size_t size)
{
    count->domain &= ~(uint64_t)WIRE_DOMAIN_FLAGS;
    if (count->tid > 0)
        counters_add(&lanes->counters, lanes->log, &lanes->definitions, lanes->pid,
                     find_or_add(lanes, count->tid)->ranges.thread, count, (const unsigned char *)(count + 1),
                     size - sizeof *count);
    return count->tid > 0;
}

bool lanes_take(struct lanes *lanes, const struct ring_record *record)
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
            (record->kind == WIRE_BLOCK && range.place.block > wire_block_count(lanes->ring->capacity)))
            return false;
        if (record->kind == WIRE_RANGE)
            return take_range(lanes, &range, (const unsigned char *)record->payload + sizeof range,
                              record->size - sizeof range);
        change_block(lanes, find_or_add(lanes, range.tid), range.place.block);
        return true;
    }
    SCOPED(drop_memory) void *copy = alloc_copy(record->payload, record->size);
    const char *text = (const char *)copy + least[record->kind];
    if (record->kind == WIRE_NAME)
        take_name(lanes, copy, text);
    else if (record->kind == WIRE_LABEL)
        take_label(lanes, copy, text);
    else if (record->kind == WIRE_SCHEMA)
        take_schema(lanes, copy, record->size);
    else if (record->kind == WIRE_COUNTER)
        take_counter(lanes, copy);
    else if (record->kind == WIRE_SCOPE)
        take_scope(lanes, copy, text);
    return record->kind != WIRE_COUNT || take_count(lanes, copy, record->size);
}

uint32_t lanes_context(struct lanes *lanes, const struct wire_sample *sample, uint32_t outer)
{
    struct lane_reader *reader = find(lanes, sample->tid);
    if (!reader || sample->place.block == WIRE_PLACE_UNKNOWN)
        return outer;
    read_to(lanes, reader, sample->place);
    reader->python_context = sample->python_context;
    return open_ranges_context(&lanes->open, &reader->ranges, sample->python_context, outer);
}

uint32_t lanes_context_of_caller(struct lanes *lanes, pid_t tid, const struct wire_sample *sample)
{
    bool is_alone = lanes->by_tid.count == 1 && lanes->readers.count == 1;
    struct lane_reader *caller = tid ? find(lanes, tid) : is_alone ? lanes->readers.at : NULL;
    if (!caller || caller->tid == sample->tid)
        return 0;
    // A label in what is read here was sent before its use, and so before the worker's sample.
    read_block(lanes, caller, words_used(lanes, caller),
               sample->time_ns - lanes->log->clock.start_ns - MICROSECOND);
    return open_ranges_context(&lanes->open, &caller->ranges, caller->python_context, 0);
}

struct wire_place lanes_place(const struct lanes *lanes, pid_t tid)
{
    const struct lane_reader *reader = find(lanes, tid);
    return reader ? reader->seen : (struct wire_place){0};
}

static size_t end_reader(struct lanes *lanes, struct lane_reader *reader, int64_t time_ns)
{
    size_t left_open = open_ranges_end_thread(&lanes->open, &reader->ranges, time_ns);
    idmap_remove(&lanes->by_tid, (uint32_t)reader->tid);
    vec_push(&lanes->spare, (uint32_t)(reader - lanes->readers.at));
    *reader = (struct lane_reader){0};
    return left_open;
}

void lanes_end_thread(struct lanes *lanes, pid_t tid, int64_t time_ns)
{
    struct lane_reader *reader = find(lanes, tid);
    if (reader) {
        change_block(lanes, reader, WIRE_NO_BLOCK);
        lanes->log->oddities[ODDITY_LEFT_OPEN] += end_reader(lanes, reader, time_ns);
    }
}

void lanes_list_open(const struct lanes *lanes, int64_t time_ns, range_vec *out)
{
    vec_each (reader, &lanes->readers)
        open_ranges_list(&lanes->open, &reader->ranges, time_ns, out);
    open_ranges_list(&lanes->open, NULL, time_ns, out);
}

void lanes_list_labels(const struct lanes *lanes, id_vec *out)
{
    open_ranges_list_labels(&lanes->open, NULL, out);
    vec_each (reader, &lanes->readers)
        open_ranges_list_labels(&lanes->open, &reader->ranges, out);
}

void lanes_finish(struct lanes *lanes, int64_t time_ns, bool lives_on)
{
    size_t left_open = 0;
    vec_each (reader, &lanes->readers)
        if (!lives_on)
            read_block(lanes, reader, words_used(lanes, reader), INT64_MAX);
    vec_each (reader, &lanes->readers)
        time_ns = MAX(time_ns, reader->ranges.latest_ns);
    vec_each (reader, &lanes->readers)
        left_open += reader->tid ? end_reader(lanes, reader, time_ns) : 0;
    left_open += open_ranges_finish(&lanes->open, time_ns);
    lanes->log->oddities[ODDITY_LEFT_OPEN] += lives_on ? 0 : left_open;
    count_losses(lanes);
}

void lanes_fini(struct lanes *lanes)
{
    vec_fini(&lanes->readers);
    vec_fini(&lanes->spare);
    idmap_fini(&lanes->by_tid);
    definitions_fini(&lanes->definitions);
    counters_fini(&lanes->counters);
}
