// A result's events, summed in VTune's metrics under all that its groupings and filters can tell apart.
#pragma once
#include "analysis/engine/selection.h"
#include "output/vtune/sheet.h"

enum cost_metric {
    COST_CPU,
    COST_EFFECTIVE,
    COST_SPIN,
    COST_OVERHEAD,
    COST_WAIT,
    COST_WAIT_COUNT,
    COST_DELTA,
    COST_ALLOCATED,
    COST_FREED,
    COST_ALLOCATIONS,
    COST_TASK_TIME,
    COST_TASK_COUNT,
    COST_POOR_WAIT, // while at most half of the CPUs were busy
    COST_SPIN_AND_OVERHEAD,
    COST_METRIC_COUNT,
};

extern const struct cost_column {
    const char *title;
    enum sheet_type type;
} cost_columns[COST_METRIC_COUNT];

struct cost {
    int64_t of[COST_METRIC_COUNT];
};

static inline void cost_add(struct cost *sum, const struct cost *more)
{
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        sum->of[i] += more->of[i];
}

// Has no padding.
struct cost_key {
    uint32_t thread, stack, object, bin;
    uint32_t path;  // of the ranges around it
    uint32_t range; // in place of a stack and a path, for the time of tasks
};

struct cost_entry {
    struct cost_key key;
    struct cost cost;
};

struct costs {
    struct selection *selection;
    int64_t bin_ns;   // 0 for one bin
    bool has_tasks;   // whether there are entries for the time of tasks
    unsigned metrics; // the set that a report shows
    VEC(struct cost_entry) entries;
    frame_vec frames;
};

// The first three members are set. Applies the call's filters.
MUST_USE bool costs_gather(struct costs *costs, const struct vtune_call *call, struct error *err);
// From the root, without the markers that only say what kind of time it is. Valid until the next call.
const frame_vec *costs_frames(struct costs *costs, const struct cost_entry *entry);
// The metric that a report is ordered by.
enum cost_metric costs_main_metric(const struct costs *costs);
void costs_fini(struct costs *costs);

// One column for each metric of the set, with `suffix` after its title; with `as_shares` times are
// percentages.
void costs_add_columns(struct sheet *sheet, unsigned metrics, const char *suffix, bool as_shares);
// `whole` is NULL unless they are shares.
void costs_put(struct sheet *sheet, unsigned metrics, const struct cost *cost, const struct cost *whole);
struct cost costs_sum(const struct costs *costs);
