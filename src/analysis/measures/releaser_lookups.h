// Finds out what the thread that ended a wait (its "releaser") was doing at some moments of that wait.
//
// Results are often handed over by threads that only pass them on, such as a multiprocessing queue's feeder.
// So if the releaser was itself just waiting, the lookup goes on to the thread that ended that wait.
#pragma once
#include "analysis/engine/selection.h"

// Asks what `thread` was doing at `time_ns`, while `waiter` waited for it.
struct releaser_lookup {
    int64_t time_ns;
    thread_id thread, waiter; // in the end, `thread` is the one that did the work
    stack_id stack;           // what it was doing; 0 if that is not known, or if it was idle
    // These are only carried along for the caller.
    uint32_t site;
    int64_t weight_ns;
    bool decides_blame;
    // The state of the search.
    bool is_done, is_idle;
    thread_id next;      // the releaser of the wait that `thread` was in
    int64_t distance_ns; // from `time_ns` to the best sample so far; -1 for a wait
};

typedef VEC(struct releaser_lookup) releaser_lookup_vec;

// Answers the lookups, and changes their order.
MUST_USE bool releaser_lookups_resolve(struct selection *selection, releaser_lookup_vec *lookups,
                                       struct error *err);
