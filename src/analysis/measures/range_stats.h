// The selected ranges, summed by name and group. Marks are left out.
#pragma once
#include "analysis/engine/selection.h"
#include "analysis/measures/durations.h"

struct range_stat {
    range_id range;
    group_id group;
    int64_t count, unfinished;
    int64_t sum_ns;   // of all instances
    int64_t total_ns; // without those that are inside another of them
    int64_t self_ns, cpu_ns, wait_ns;
    struct heap_sums heap;
    int64_t median_ns, p99_ns, min_ns, max_ns, stddev_ns;
    struct range_event slowest; // of those that finished; all zeros if none did
    struct durations durations; // only while they are being summed
    uint64_t last_counted;
};

typedef VEC(struct range_stat) range_stat_vec;

// Fills an empty array, the largest total first.
MUST_USE bool range_stats(struct selection *selection, range_stat_vec *out, struct error *err);

// The range whose slowest instance stands out the most, or NULL if none does.
const struct range_stat *range_stats_most_uneven(const range_stat_vec *stats, const struct totals *totals);
