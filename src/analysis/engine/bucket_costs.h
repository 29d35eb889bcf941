// Gives buckets their costs in all metrics (cost.h), as buckets.c goes through the events.
//
// Such buckets are kept apart by everything that a custom key can depend on (struct cost_key), so that they
// can be filtered and grouped afterwards. Their `value` is 0 until regrouping.h has chosen a metric.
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
// `traits` are those of the event's stack.
void bucket_costs_add_time(struct bucket_costs *costs, const struct event *event, enum event_kind kind,
                           unsigned traits);
void bucket_costs_add_blocks(struct bucket_costs *costs, const struct event *allocation,
                             const struct heap_sums *sums);
// Adds the durations of ranges if the query wants them, applies its custom filters, and sums the rest.
MUST_USE bool bucket_costs_finish(struct bucket_costs *costs, struct error *err);
void bucket_costs_fini(struct bucket_costs *costs);
