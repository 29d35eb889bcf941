// Finds the instances of a range that lie inside another of the same name, so that a recursion can count
// once.
//
// A pushed range is inside those below it on its thread. A task's range is inside the task's outer ones, and
// those of the coroutines and generators that it began in. Started ranges and other tasks only overlap.
#pragma once
#include "analysis/engine/selection.h"

struct recursion_search {
    // A number from 1 for the instances that are summed together, or 0 to leave this one out.
    uint32_t (*sum_of)(void *context, const struct range_event *instance);
    // Is called once for each instance that lies inside another of its sum.
    void (*visit)(void *context, uint32_t sum, const struct range_event *instance);
    void *context;
};

struct recursion {
    struct selection *selection;
    struct recursion_depths *depths; // by range
};

void recursion_init(struct recursion *recursion, struct selection *selection);
// A range_visitor, for a first pass through the selected ranges. Of like ones it needs only one.
void recursion_note(void *recursion, const struct range_event *instance);
// Makes a second pass, unless the first has shown that no name can be inside itself.
MUST_USE bool recursion_find(const struct recursion *recursion, struct recursion_search search,
                             struct error *err);
void recursion_fini(struct recursion *recursion);
