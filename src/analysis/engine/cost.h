// A value in several metrics at once, for reports that show them side by side.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum cost_metric {
    COST_CPU,
    // The three parts of the CPU time.
    COST_EFFECTIVE,
    COST_SPIN,
    COST_OVERHEAD,
    COST_WAIT,
    COST_WAIT_COUNT,
    COST_DELTA, // bytes allocated and not freed
    COST_ALLOCATED,
    COST_FREED,
    COST_ALLOCATIONS,
    COST_RANGE_TIME,
    COST_RANGE_COUNT,
    COST_POOR_WAIT, // waiting while at most half of the CPUs were busy
    COST_SPIN_AND_OVERHEAD,
    COST_METRIC_COUNT,
};

struct cost {
    int64_t of[COST_METRIC_COUNT];
};

static inline void cost_add(struct cost *sum, const struct cost *more)
{
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        sum->of[i] += more->of[i];
}

// `metrics` is a set.
static inline bool cost_has_any(const struct cost *cost, unsigned metrics)
{
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        if (metrics & 1U << i && cost->of[i])
            return true;
    return false;
}
