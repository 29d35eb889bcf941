#include "record/memory/memory_source.h"

#define HEAP_RECORDS \
    (RECORD_KIND(WIRE_ALLOCATION) | RECORD_KIND(WIRE_NEW_ALLOCATION) | RECORD_KIND(WIRE_FREE))
#define ARENA_RECORDS \
    (RECORD_KIND(WIRE_RESIDENT_PAGES) | RECORD_KIND(WIRE_PAGES_RELEASED) | RECORD_KIND(WIRE_READ_ARENAS))

static void put_totals(struct recording *recording)
{
    uint64_t lost = memory_of_recording(recording)->lost_allocations;
    recording_put_number(recording, "lost_allocations", (int64_t)lost);
}

static void flush_process(struct process *process)
{
    heap_log_settle(process, INT64_MAX);
    worker_cohorts_settle(process, INT64_MAX);
}

static void caught_up(struct process *process)
{
    if (!process->recording->options->memory_interval)
        return;
    arena_readings_apply(process);
    int64_t known_ns = parallel_known_until_ns(process);
    arenas_find_callers(process, known_ns);
    worker_cohorts_settle(process, known_ns);
}

static void stop(struct recording *recording)
{
    footprint_poller_fini(&memory_of_recording(recording)->poller);
}

static bool take_record(struct process *process, const struct ring_record *record)
{
    return RECORD_KIND(record->kind) & ARENA_RECORDS ? arena_readings_take_record(process, record)
                                                     : heap_log_take(process, record);
}

static void add_process(struct process *process)
{
    heap_log_init(process);
    arenas_init(process);
}

static void end_drain(struct process *process, int64_t now_ns)
{
    heap_log_settle(process, now_ns - process->recording->start_ns);
}

static void stop_process(struct process *process)
{
    flush_process(process);
    // The process must not end before its last allocation or free.
    int64_t last_event_ns = memory_of_process(process)->heap.live.slice_sums.sliced_at_ns;
    process->last_seen_ns =
        MAX(process->last_seen_ns, process->recording->start_ns + last_event_ns + MICROSECOND);
}

static void end_process(struct process *process, int64_t end_ns, bool lives_on)
{
    (void)end_ns;
    (void)lives_on;
    resident_finish(process);
}

static void fini_process(struct process *process)
{
    heap_log_fini(&memory_of_process(process)->heap);
    arenas_fini(&memory_of_process(process)->arenas);
}

static void list_held_ids(const struct recording *recording, struct retired *out)
{
    vec_each (process, &recording->processes) {
        const struct process_memory *memory = memory_of_process(*process);
        worker_cohorts_list_held_ids(&memory->heap.worker_cohorts, out);
        vec_each (touch, &memory->arenas.touches)
            source_hold_ids(out, (stack_id)touch->origin.stack, (context_id)touch->origin.context);
    }
}

static void renew_ids(struct recording *recording, int64_t now_ns)
{
    (void)now_ns;
    vec_each (process, &recording->processes)
        heap_log_renew_stacks(*process);
}

struct event_source memory_source = {
    .recording_size = sizeof(struct recording_memory),
    .process_size = sizeof(struct process_memory),
    .thread_size = sizeof(struct thread_faults),
    .record_kinds = HEAP_RECORDS | ARENA_RECORDS,
    .put_totals = put_totals,
    .flush_process = flush_process,
    .stop = stop,
    .poll_before_drain = resident_update,
    .begin_drain = arena_readings_read,
    .take_record = take_record,
    .caught_up = caught_up,
    .end_drain = end_drain,
    .end_poll = footprint_poller_update,
    .add_process = add_process,
    .inherit = arenas_inherit,
    .stop_process = stop_process,
    .end_process = end_process,
    .fini_process = fini_process,
    .list_held_ids = list_held_ids,
    .renew_ids = renew_ids,
};
