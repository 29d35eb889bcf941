// Statistics of the NVTX and ITT ranges that the user's filters keep, for each name and each group of
// --group-by: how often a range ran, how long its instances (single runs) took, and the CPU time, waits and
// allocations inside them. Marks are left out.
#pragma once
#include "analysis/engine/selection.h"
#include "analysis/measures/durations.h"

struct range_stat {
    range_id range;
    group_id group;
    int64_t count, unfinished;
    int64_t sum_ns;   // of all instances
    int64_t total_ns; // the same without those that are nested in another of the same name
    int64_t self_ns, cpu_ns, wait_ns;
    struct heap_sums heap;
    int64_t median_ns, p99_ns, min_ns, max_ns, stddev_ns;
    struct range_event slowest; // of those that finished; all zeros if none did
    struct durations durations; // only while they are being summed
    uint64_t last_counted; // the number of the last event that was added, so that a recursion counts it once
};

typedef VEC(struct range_stat) range_stat_vec;

// Fills an empty array, the largest total first.
MUST_USE bool range_stats(struct selection *selection, range_stat_vec *out, struct error *err);

// The range whose slowest instance stands out the most, or NULL if none does.
const struct range_stat *range_stats_most_uneven(const range_stat_vec *stats, const struct totals *totals);
