#include "analysis/measures/tracks.h"

#include "common/base/alloc.h"

struct scan {
    struct selection *selection;
    const struct bins *bins;
    struct track **by_thread;
    enum event_kind kind;
};

static int64_t time_not_waiting_ns(const struct track *track, const struct bins *bins, size_t bin)
{
    int64_t left_ns = bins_end_ns(bins, bin) - bins_start_ns(bins, bin);
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        left_ns -= track->time_ns[kind] ? track->time_ns[kind][bin] : 0;
    return MAX(left_ns, 0);
}

static void add_event(void *context, const struct event *whole)
{
    const struct scan *scan = context;
    const struct bins *bins = scan->bins;
    struct track *track = scan->by_thread[whole->thread];
    const struct wait_event *wait = scan->kind == EVENT_WAIT ? (const struct wait_event *)whole : NULL;
    // A sample stands for the time that leads up to it.
    int64_t end_ns = whole->time_ns + whole->duration_ns;
    int64_t start_ns = whole->duration_ns ? whole->time_ns : end_ns - whole->value;
    struct event event = *whole;
    if (!track || end_ns <= MAX(start_ns, bins->from_ns) || start_ns >= bins->to_ns ||
        !selection_keeps(scan->selection, &event))
        return;
    if (wait && whole->duration_ns > bins->width_ns)
        vec_push(&track->waits, *wait);
    int64_t state = scan->kind == EVENT_GIL_HELD ? TRACK_HOLDS_GIL : TRACK_CPU;
    int64_t **time_ns = &track->time_ns[wait ? wait->kind : state];
    if (!*time_ns)
        *time_ns = alloc_zeroed(bins->count, sizeof **time_ns);
    double density = (double)event.value / (double)(end_ns - start_ns);
    // If a thread held the GIL for only part of an event's time, it did not hold it while it waited, so a bin
    // gets no more than its time outside waits.
    bool avoids_waits = scan->kind == EVENT_GIL_HELD && density < 0.9;
    for (size_t bin = bins_at(bins, start_ns); bin < bins->count && bins_start_ns(bins, bin) < end_ns;
         bin++) {
        int64_t inside_ns = MIN(end_ns, bins_end_ns(bins, bin)) - MAX(start_ns, bins_start_ns(bins, bin));
        int64_t part_ns = (int64_t)(density * (double)inside_ns);
        (*time_ns)[bin] += avoids_waits ? MIN(part_ns, time_not_waiting_ns(track, bins, bin)) : part_ns;
    }
}

bool tracks_fill(track_vec *tracks, struct selection *selection, const struct bins *bins, struct error *err)
{
    static const enum event_kind kinds[] = {EVENT_SAMPLE, EVENT_TAIL, EVENT_UNSAMPLED, EVENT_WAIT,
                                            EVENT_GIL_HELD};
    struct result *result = selection->result;
    SCOPED(drop_memory)
    struct track **by_thread = alloc_zeroed(result->threads.count, sizeof(struct track *));
    vec_each (track, tracks)
        by_thread[track->thread] = track;
    // A sample that was taken after the last bin can stand for time inside it.
    int64_t scan_to_ns = bins->to_ns + 100 * result->interval_ns;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct scan scan = {selection, bins, by_thread, kinds[i]};
        if (!result_scan(result, kinds[i], bins->from_ns, scan_to_ns, add_event, &scan, err))
            return false;
    }
    return true;
}

void tracks_fini(track_vec *tracks)
{
    vec_each (track, tracks) {
        for (int state = 0; state < TRACK_STATE_COUNT; state++)
            free(track->time_ns[state]);
        vec_fini(&track->waits);
    }
    vec_fini(tracks);
}
