// Each thread's life, in parts that add up to it.
#pragma once
#include "analysis/engine/selection.h"

struct thread_parts {
    int64_t life_ns, cpu_ns, wait_ns[WAIT_KIND_COUNT], runnable_ns, other_ns;
    int64_t run_delay_ns, gil_held_ns; // these overlap the rest
    bool has_events;
};

// `parts` is all zeros, and has one for each of the result's threads.
// If much of a thread's life is in none of the known parts, this adds a warning to the result.
MUST_USE bool thread_parts_sum(struct selection *selection, struct thread_parts *parts, struct error *err);
