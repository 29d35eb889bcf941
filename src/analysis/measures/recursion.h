// Finds the instances (single runs) of an NVTX range that lie inside another of the same name, so that a
// recursion can count once.
//
// A push/pop range is inside those below it on its thread. A task is an asyncio task or a generator. A task's
// range is inside the task's outer ones, and inside those of the task that it began in (`within`). Start/end
// ranges, and the ranges of other tasks, only overlap.
#pragma once
#include "analysis/engine/selection.h"

struct recursion_search {
    // Instances are compared only if they go into the same sum. Returns that sum's number, from 1, or 0 to
    // leave the instance out.
    uint32_t (*sum_of)(void *context, const struct range_event *instance);
    // Is called once for each instance that lies inside another of the same sum.
    void (*visit)(void *context, uint32_t sum, const struct range_event *instance);
    void *context;
};

struct recursion {
    struct selection *selection;
    struct recursion_depths *depths; // by range
};

void recursion_init(struct recursion *recursion, struct selection *selection);
// A range_visitor for the first pass through the selected ranges. Of instances that differ only in their
// start, it needs to see just one.
void recursion_note(void *recursion, const struct range_event *instance);
// Makes a second pass, unless the first has shown that no name can be inside itself.
MUST_USE bool recursion_find(const struct recursion *recursion, struct recursion_search search,
                             struct error *err);
void recursion_fini(struct recursion *recursion);
