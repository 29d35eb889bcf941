#include "analysis/measures/utilization.h"

#include "analysis/measures/thread_parts.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"

enum { MOST_BINS = 20000, SAMPLES_IN_A_BIN = 5 };

struct scan {
    struct selection *selection;
    struct utilization *out;
    const struct thread_parts *parts;
};

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    const struct scan *scan = context;
    const struct bins *bins = &scan->out->bins;
    // A sample stands for the time that leads up to it.
    int64_t end_ns = event->time_ns + event->duration_ns, value = event->value;
    int64_t start_ns = event->duration_ns ? event->time_ns : end_ns - value;
    // Part of the time in the scheduler's queue is already counted in waits.
    if (kind == EVENT_RUNNABLE && value)
        value =
            part_of(value, scan->parts[event->thread].runnable_ns, scan->parts[event->thread].run_delay_ns);
    bool is_effective = kind != EVENT_RUNNABLE && selection_is_effective(scan->selection, event);
    for (size_t i = bins_at(bins, start_ns); end_ns > start_ns && i <= bins_at(bins, end_ns); i++) {
        int64_t inside_ns = MAX(MIN(end_ns, bins_end_ns(bins, i)) - MAX(start_ns, bins_start_ns(bins, i)), 0);
        int64_t length_ns = end_ns - start_ns;
        int64_t part_ns = value == length_ns ? inside_ns : part_of(value, inside_ns, length_ns);
        struct utilization_bin *bin = &scan->out->at[i];
        *(kind == EVENT_RUNNABLE ? &bin->runnable_ns : &bin->cpu_ns) += part_ns;
        bin->effective_ns += is_effective ? part_ns : 0;
    }
}

static void make_bins(const struct selection *selection, struct utilization *out)
{
    int64_t from_ns = selection->totals.from_ns, to_ns = selection->totals.to_ns;
    int64_t narrowest_ns = SAMPLES_IN_A_BIN * MAX(selection->result->interval_ns, 4 * MILLISECOND);
    int64_t width_ns = MAX(narrowest_ns, (to_ns - from_ns) / MOST_BINS);
    size_t count = (size_t)MAX((to_ns - from_ns + width_ns - 1) / width_ns, 1);
    out->bins = (struct bins){from_ns, to_ns, width_ns, count};
    out->at = alloc_zeroed(out->bins.count, sizeof *out->at);
    out->cpus = MIN(MAX(selection->result->cpus, 1), UINT16_MAX);
    for (size_t i = 0; i < out->bins.count; i++)
        out->at[i].recorded_ns =
            selection_recorded_ns(selection, bins_start_ns(&out->bins, i), bins_end_ns(&out->bins, i));
}

bool utilization_of_all(struct selection *selection, struct utilization *out, struct error *err)
{
    make_bins(selection, out);
    return selection_scan_whole(selection, CPU_EVENTS, add_event, &(struct scan){selection, out, NULL}, err);
}

bool utilization_of_selected(struct selection *selection, struct utilization *out, struct error *err)
{
    SCOPED(drop_memory)
    struct thread_parts *parts = alloc_zeroed(selection->result->threads.count, sizeof *parts);
    make_bins(selection, out);
    return thread_parts_sum(selection, parts, err) &&
           selection_scan(selection, CPU_EVENTS | 1 << EVENT_RUNNABLE, add_event,
                          &(struct scan){selection, out, parts}, err);
}

void utilization_fini(struct utilization *utilization)
{
    free(MOVE(utilization->at));
}

int64_t utilization_oversubscribed_ns(const struct utilization *utilization)
{
    int64_t sum_ns = 0;
    for (size_t i = 0; i < utilization->bins.count; i++)
        if (utilization_is_oversubscribed(utilization, &utilization->at[i]))
            sum_ns += utilization->at[i].recorded_ns;
    return sum_ns;
}

void utilization_find_below(const struct utilization *utilization, double cpus, span_set *out)
{
    for (size_t i = 0; i < utilization->bins.count; i++)
        if (utilization_in_cpus(&utilization->at[i], utilization->at[i].effective_ns) < cpus)
            spans_add(out, 0, bins_start_ns(&utilization->bins, i), bins_end_ns(&utilization->bins, i), 0);
    spans_merge(out);
}
