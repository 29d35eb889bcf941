#include "record/memory/memory_source.h"

static void put_totals(struct recording *recording)
{
    uint64_t lost = memory_of_recording(recording)->lost_allocations;
    recording_put_number(recording, "lost_allocations", (int64_t)lost);
}

static void flush_process(struct process *process)
{
    heap_log_settle(process, INT64_MAX);
}

static void stop(struct recording *recording)
{
    footprint_poller_fini(&memory_of_recording(recording)->poller);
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
    .record_kinds = RECORD_KIND(WIRE_ALLOCATION) | RECORD_KIND(WIRE_NEW_ALLOCATION) | RECORD_KIND(WIRE_FREE),
    .put_totals = put_totals,
    .flush_process = flush_process,
    .stop = stop,
    .poll_before_drain = resident_update,
    .take_record = heap_log_take,
    .end_drain = end_drain,
    .end_poll = footprint_poller_update,
    .add_process = heap_log_init,
    .stop_process = stop_process,
    .end_process = end_process,
    .fini_process = fini_process,
    .renew_ids = renew_ids,
};
