#include "record/session/id_expiry.h"

#include "record/core/process.h"

#define SHORTEST_SPAN_NS (2 * SECOND) // far longer than an event is held back
#define LAST_SAFE_ID (UINT32_MAX - (UINT32_MAX >> 4))

static void list_held_ids(const struct recording *recording, struct retired *out)
{
    vec_each (process, &recording->processes)
        vec_each (thread, &(*process)->threads.threads)
            source_hold_ids(out, thread->last_stack, thread->last_context);
    SOURCES_CALL(&recording->sources, list_held_ids, recording, out);
}

void id_expiry_update(struct id_expiry *expiry, struct recording *recording, int64_t now_ns)
{
    uint32_t counts[SWEPT_COUNT] = {[SWEPT_STACKS] = store_stack_count(recording->writer)};
    // The sources of events (CPU samples, ranges and so on) give out the other ids.
    SOURCES_CALL(&recording->sources, count_ids, recording, counts);
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        if (counts[table] > LAST_SAFE_ID)
            store_writer_give_up(recording->writer, "it has had four billion stacks or names of ranges");

    int64_t keep_ns = recording->options->keep_last_ns, time_ns = recording_time(recording, now_ns);
    if (!keep_ns || time_ns - expiry->renewed_at_ns < MAX(keep_ns, SHORTEST_SPAN_NS))
        return;
    SOURCES_CALL(&recording->sources, forget_before, recording, expiry->renewed_at_ns);
    if (!recording->options
             ->memory_interval) // a free is filtered by the time at which its block was allocated
        gate_forget_before(&recording->gate, expiry->renewed_at_ns);
    expiry->renewed_at_ns = time_ns;
    list_held_ids(recording, &expiry->next);
    store_retire(recording->writer, &expiry->next);

    // An id that is held now may be given up just before the next span ends, while an event with it is yet to
    // be written.
    list_held_ids(recording, &expiry->next);
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        expiry->next.of[table].last = counts[table];
    store_forget_stacks(recording->writer);
    catalog_forget_stored_texts(recording->catalog);
    SOURCES_CALL(&recording->sources, renew_ids, recording, now_ns);
}
