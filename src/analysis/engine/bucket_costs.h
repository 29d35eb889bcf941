// Sums events in all metrics at once, for the VTune-style reports that show several side by side. A bucket is
// the sum of the events with one stack, and its cost is its value in every metric. buckets.c calls this for
// each event that the user's filters keep (the selection).
//
// These buckets are also kept apart by thread, open NVTX ranges, object waited for and bin of time (struct
// cost_key), so that they can be filtered and grouped afterwards by VTune's keys (the custom keys). Their
// `value` is 0 until regrouping.h has chosen a metric.
#pragma once
#include "analysis/engine/bins.h"

// All zeros at first.
struct bucket_costs {
    struct selection *selection;
    struct interner keys; // a bucket's index is its key's id less one
    struct bins bins;     // all zeros unless the query asks for bins
    span_set poor_times;  // when at most half of the CPUs were busy
};

MUST_USE bool bucket_costs_init(struct bucket_costs *costs, struct selection *selection, struct error *err);
// `traits` is a set of enum stack_trait, which says whether the stack is spinning or a thread pool's
// overhead.
void bucket_costs_add_time(struct bucket_costs *costs, const struct event *event, enum event_kind kind,
                           unsigned traits);
void bucket_costs_add_blocks(struct bucket_costs *costs, const struct event *allocation,
                             const struct heap_sums *sums);
// Adds the durations of ranges if the query wants them, applies its custom filters, and sums the rest.
MUST_USE bool bucket_costs_finish(struct bucket_costs *costs, struct error *err);
void bucket_costs_fini(struct bucket_costs *costs);
