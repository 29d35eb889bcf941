// Finds out what a releasing thread was doing at moments of a wait.
//
// Results are often handed over by threads that only pass them on, such as a multiprocessing queue's feeder.
// A lookup that finds no work goes on to whoever that thread was waiting for.
#pragma once
#include "analysis/engine/selection.h"

// Asks what `thread` was doing at `time_ns`, while `waiter` waited for it.
struct releaser_lookup {
    int64_t time_ns;
    thread_id thread, waiter; // the first ends up as the one that was found
    stack_id stack;           // what it was doing; 0 if that is not known, or nothing
    // These are only carried along for the caller.
    uint32_t site;
    int64_t weight_ns;
    bool decides_blame;
    // The state of the search.
    bool is_done, is_idle;
    uint32_t next;
    int64_t distance_ns;
};

typedef VEC(struct releaser_lookup) releaser_lookup_vec;

// Changes their order.
MUST_USE bool releaser_lookups_resolve(struct selection *selection, releaser_lookup_vec *lookups,
                                       struct error *err);
