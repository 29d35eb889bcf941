#include "record/session/id_expiry.h"

#include "record/session/process_tracker.h"

#define SHORTEST_SPAN_NS (2 * SECOND) // far longer than an event is held back
#define LAST_SAFE_ID (UINT32_MAX - (UINT32_MAX >> 4))

static void hold(struct retired *retired, uint32_t stack, uint32_t context)
{
    vec_push(&retired->of[SWEPT_STACKS].held, stack);
    vec_push(&retired->of[SWEPT_CONTEXTS].held, context);
}

static void hold_all(const struct process_tracker *tracker, struct retired *retired)
{
    label_table_list(&tracker->recording->ranges.labels, &retired->of[SWEPT_LABELS].held);
    vec_each (group, &tracker->recording->groups.all)
        vec_each (claim, &group->claims)
            hold(retired, claim->stack, claim->context);
    vec_each (place, &tracker->processes) {
        const struct process *process = *place;
        range_streams_list_labels(&process->streams, &retired->of[SWEPT_LABELS].held);
        vec_each (thread, &process->threads.threads) {
            hold(retired, thread->last_stack, thread->last_context);
            hold(retired, thread->sums.gil_stack, thread->sums.gil_context);
            vec_each (claim, &thread->cpu.ledger.claims)
                hold(retired, claim->stack, claim->context);
        }
        vec_each (open, &process->open_waits.slots)
            hold(retired, (uint32_t)open->wait.event.event.stack, (uint32_t)open->wait.event.event.context);
    }
}

void id_expiry_tend(struct process_tracker *tracker, int64_t now_ns)
{
    struct recording *recording = tracker->recording;
    struct id_expiry *expiry = &tracker->expiry;
    struct label_table *labels = &recording->ranges.labels;
    const uint32_t counts[SWEPT_COUNT] = {[SWEPT_STACKS] = store_stack_count(recording->writer),
                                          [SWEPT_CONTEXTS] = labels->context_count,
                                          [SWEPT_LABELS] = labels->label_count};
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        if (counts[table] > LAST_SAFE_ID)
            store_writer_give_up(recording->writer, "it has had four billion stacks or names of ranges");

    int64_t keep_ns = recording->options->keep_last_ns, time_ns = recording_time(recording, now_ns);
    if (!keep_ns || time_ns - expiry->renewed_at_ns < MAX(keep_ns, SHORTEST_SPAN_NS))
        return;
    releases_forget_before(&recording->releases, expiry->renewed_at_ns);
    if (!recording->options->memory_interval) // the free of a block goes by the time of its birth
        gate_forget_before(&recording->ranges.gate, expiry->renewed_at_ns);
    expiry->renewed_at_ns = time_ns;
    hold_all(tracker, &expiry->next);
    store_retire(recording->writer, &expiry->next);

    // What is held now may be let go, and in an event that is held back, just before the next turn.
    hold_all(tracker, &expiry->next);
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        expiry->next.of[table].last = counts[table];
    store_forget_stacks(recording->writer);
    label_table_renew(labels, now_ns);
    vec_each (process, &tracker->processes)
        heap_log_renew_stacks(*process);
}
