#include "waits/wait_log.h"

#include "record/sample_stack.h"
#include "waits/snapshot.h"

#define LONG_WAIT_NS (100 * MILLISECOND)
#define TIME_FOR_SNAPSHOTS_NS (10 * MILLISECOND) // in one round
enum { MOST_ADDRESSES = 1 << 14 };

static const char *const markers[WAIT_KIND_COUNT] = {"[GIL wait]", "[lock wait]", "[I/O wait]", "[sleep]"};

struct parsed {
    struct wire_wait wait;
    struct sample_stack stack;
    uint32_t thread;
};

static bool parse(struct process *process, const struct ring_record *record, struct parsed *out)
{
    if (record->size < sizeof out->wait)
        return false;
    memcpy(&out->wait, record->payload, sizeof out->wait);
    out->wait.name[sizeof out->wait.name - 1] = '\0';
    if (out->wait.target.object >= WIRE_OBJECT_COUNT)
        return false;
    const char *leaf = record->kind == WIRE_WAIT ? markers[objects_kind(out->wait.target.object)] : NULL;
    if (!sample_stack_read(process, (const char *)record->payload + sizeof out->wait,
                           record->size - sizeof out->wait, leaf, &out->stack))
        return false;
    out->thread = thread_set_find(&process->threads, out->stack.sample.tid,
                                  recording_time(process->recording, out->stack.sample.time_ns))
                      ->id;
    return true;
}

// All but its times.
static struct wait_event describe(struct process *process, const struct parsed *parsed)
{
    return (struct wait_event){
        .event = {.thread = parsed->thread, .stack = parsed->stack.id, .context = parsed->stack.context},
        .kind = objects_kind(parsed->wait.target.object),
        .object = objects_find(&process->waits.objects, process->recording, &process->codes, &parsed->wait,
                               parsed->stack.frames, parsed->stack.sample.python_count),
        .count = MIN(MAX(parsed->wait.count, 0), INT32_MAX),
    };
}

static void note_release(struct wait_log *log, uint64_t address, struct release release)
{
    if (!idmap_get(&log->by_address, address)) {
        if (log->releases.count == MOST_ADDRESSES) {
            idmap_fini(&log->by_address);
            log->releases.count = 0;
        }
        vec_push(&log->releases, {.address = address});
        idmap_put(&log->by_address, address, (uint32_t)log->releases.count);
    }
    struct release_list *list = vec_slot(&log->releases, idmap_get(&log->by_address, address) - 1);
    list->at[list->count++ % RELEASES_KEPT] = release;
}

static void put_stretch(struct process *process, struct wait_event stretch, const struct wait_event *whole,
                        int64_t from_ns, int64_t to_ns)
{
    const struct event *all = &whole->event;
    stretch.event.time_ns = from_ns;
    stretch.event.duration_ns = to_ns - from_ns;
    if (all->duration_ns)
        stretch.event.value =
            recording_round((int64_t)((__int128)all->value * (to_ns - all->time_ns) / all->duration_ns)) -
            recording_round((int64_t)((__int128)all->value * (from_ns - all->time_ns) / all->duration_ns));
    stretch.whole_ns = to_ns - all->time_ns;
    gate_put_event(&process->recording->ranges.gate, EVENT_WAIT, &stretch.event);
}

// The time from the last release to the waking goes with that release.
static void put_wait(struct process *process, uint64_t address, const struct wait_event *whole)
{
    const struct wait_log *log = &process->waits;
    uint32_t place = whole->kind <= WAIT_LOCK ? idmap_get(&log->by_address, address) : 0;
    const struct release_list *list = place ? &log->releases.at[place - 1] : NULL;
    int64_t from_ns = whole->event.time_ns, end_ns = from_ns + whole->event.duration_ns,
            released_ns = from_ns;
    struct wait_event stretch = *whole;
    stretch.count = stretch.unfinished = 0;
    for (size_t i = list ? list->count - MIN(list->count, RELEASES_KEPT) : 0; list && i < list->count; i++) {
        const struct release *release = &list->at[i % RELEASES_KEPT];
        if (release->time_ns < released_ns || release->time_ns > end_ns ||
            release->thread == whole->event.thread)
            continue;
        if (stretch.releaser &&
            (stretch.releaser != release->thread || stretch.release_stack != release->stack)) {
            put_stretch(process, stretch, whole, from_ns, released_ns);
            from_ns = released_ns;
        }
        stretch.releaser = release->thread;
        stretch.release_stack = release->stack;
        released_ns = release->time_ns;
    }
    if (whole->unfinished && stretch.releaser) {
        put_stretch(process, stretch, whole, from_ns, released_ns);
        from_ns = released_ns;
        stretch.releaser = stretch.release_stack = 0;
    }
    stretch.count = whole->count;
    stretch.unfinished = whole->unfinished;
    put_stretch(process, stretch, whole, from_ns, end_ns);
}

bool wait_log_take(struct process *process, const struct ring_record *record)
{
    struct parsed parsed;
    if (!parse(process, record, &parsed))
        return false;
    const struct wire_sample *sample = &parsed.stack.sample;
    int64_t end_ns = recording_time(process->recording, sample->time_ns);
    if (record->kind == WIRE_RELEASE) {
        note_release(&process->waits, parsed.wait.target.address,
                     (struct release){end_ns, parsed.thread, parsed.stack.id});
        return true;
    }
    struct wait_event wait = describe(process, &parsed);
    wait.event.duration_ns = MIN(recording_round(parsed.wait.duration_ns), end_ns);
    wait.event.time_ns = end_ns - wait.event.duration_ns;
    wait.event.value = MIN(recording_round(parsed.wait.waited_ns + MICROSECOND / 2), INT64_C(1) << 55);
    put_wait(process, parsed.wait.target.address, &wait);
    thread_set_add_gil_wait(&process->threads, sample, &wait.event);
    return true;
}

static uint32_t slots_used(const struct process *process)
{
    return MIN(process->shared->slots_used, wire_slot_count(process->ring.capacity));
}

// NULL unless the slot's thread has been in one call since `latest_ns` or before.
static struct open_wait *look_at(struct process *process, uint32_t index, int64_t latest_ns)
{
    const struct wire_wait_slot *shared = wire_slot_at(&process->ring, index);
    struct open_wait *open = vec_slot(&process->waits.open, index);
    uint64_t since_ticks = shared->since_ticks;
    int64_t since_ns = recording_round(tick_clock_time(&process->recording->ranges.clock, since_ticks));
    if (!since_ticks || since_ns > latest_ns)
        return NULL;
    if (open->since_ticks == since_ticks)
        return open;
    struct wire_wait_slot slot;
    memcpy(&slot, shared, sizeof slot);
    SCOPED(drop_vec) buffer record = {0};
    snapshot_wait(process, &slot, &record);
    struct parsed parsed;
    if (shared->since_ticks != since_ticks || !thread_set_has(&process->threads, slot.tid) ||
        !parse(process,
               &(struct ring_record){.payload = record.at, .size = (uint32_t)record.count, .kind = WIRE_WAIT},
               &parsed))
        return NULL;
    *open = (struct open_wait){since_ticks, slot.target.address, describe(process, &parsed)};
    open->event.event.time_ns = since_ns;
    return open;
}

void wait_log_watch(struct process *process, int64_t now_ns)
{
    int64_t deadline_ns = clock_now_ns() + TIME_FOR_SNAPSHOTS_NS,
            latest_ns = recording_time(process->recording, now_ns) - LONG_WAIT_NS;
    for (uint32_t index = 0; index < slots_used(process); index++) {
        uint64_t known_ticks = vec_slot(&process->waits.open, index)->since_ticks;
        const struct open_wait *open = look_at(process, index, latest_ns);
        if (open && open->since_ticks != known_ticks && clock_now_ns() > deadline_ns)
            return;
    }
}

void wait_log_finish(struct process *process, int64_t end_ns)
{
    for (uint32_t index = 0; index < slots_used(process); index++) {
        struct open_wait *open = look_at(process, index, end_ns - MILLISECOND);
        // A thread that has been sampled since is computing inside the call, or has jumped out of it.
        int64_t from_ns =
            open
                ? MAX(open->event.event.time_ns,
                      thread_set_last_sampled_ns(&process->threads, wire_slot_at(&process->ring, index)->tid))
                : end_ns;
        if (!open || from_ns >= end_ns)
            continue;
        open->event.event.time_ns = from_ns;
        open->event.event.duration_ns = open->event.event.value = end_ns - from_ns;
        open->event.unfinished = true;
        put_wait(process, open->address, &open->event);
    }
}

void wait_log_fini(struct wait_log *log)
{
    idmap_fini(&log->objects.by_key);
    idmap_fini(&log->by_address);
    vec_fini(&log->releases);
    vec_fini(&log->open);
}
