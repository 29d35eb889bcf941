// Splits each thread's lifetime into running, waiting, queueing for a CPU, and the unexplained rest.
#pragma once
#include "analysis/engine/selection.h"

struct thread_parts {
    int64_t life_ns, cpu_ns, wait_ns[WAIT_KIND_COUNT], runnable_ns,
        other_ns;         // the parts add up to `life_ns`
    int64_t run_delay_ns; // all time in the scheduler's queue, including that at the end of a wait
    int64_t gil_held_ns;  // this overlaps the other parts too
    bool has_events;
};

// `parts` is all zeros, and has one for each of the result's threads.
// If much of a thread's life is in none of the known parts, this adds a warning to the result.
MUST_USE bool thread_parts_sum(struct selection *selection, struct thread_parts *parts, struct error *err);
