// The source of the samples of thread pools. A source is a table of callbacks, which are called as the
// processes' ring buffers are read ("drained"). This one reads no records itself: record/cpu hands it the
// samples of workers, and it holds them (in struct parallel) until the threads that they work for are known.
#pragma once
#include "record/core/process.h"
#include "record/pools/parallel.h"

extern struct event_source pool_source;

static inline struct parallel *pools_of_process(const struct process *process)
{
    return process->states.of[pool_source.index];
}
