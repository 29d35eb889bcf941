// A cost is a value in every metric at once, for the reports that show several metrics side by side.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "store/file/ids.h"

enum cost_metric {
    COST_CPU,
    // The three parts of the CPU time. Effective time is all but spinning and the overhead of thread pools.
    COST_EFFECTIVE,
    COST_SPIN,
    COST_OVERHEAD,
    COST_WAIT,
    COST_WAIT_COUNT,
    COST_DELTA, // bytes allocated and not freed
    COST_ALLOCATED,
    COST_FREED,
    COST_ALLOCATIONS,
    COST_RANGE_TIME, // the duration of ranges, which are spans that the program marks through NVTX or ITT
    COST_RANGE_COUNT,
    COST_POOR_WAIT, // waiting while at most half of the CPUs were busy
    COST_SPIN_AND_OVERHEAD,
    COST_METRIC_COUNT,
};

struct cost {
    int64_t of[COST_METRIC_COUNT];
};

// What a cost was spent on, besides its stack. Has no padding.
struct cost_key {
    thread_id thread;
    range_path_id path; // the ranges that were open
    object_id object;   // what a wait was for
    uint32_t bin;       // the bin of time that CPU time falls in, if the query asks for a timeline
    range_id range;     // for the duration of a range itself, which has no stack and no path
};

static inline void cost_add(struct cost *sum, const struct cost *more)
{
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        sum->of[i] += more->of[i];
}

// `metrics` is a set: bit N stands for the metric N.
static inline bool cost_has_any(const struct cost *cost, unsigned metrics)
{
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        if (metrics & 1U << i && cost->of[i])
            return true;
    return false;
}
