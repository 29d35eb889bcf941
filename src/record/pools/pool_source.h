// The source of the samples of thread pools. It takes no records: record/cpu hands it the samples of workers,
// and it holds them until their callers are known.
#pragma once
#include "record/core/process.h"
#include "record/pools/parallel.h"

extern struct event_source pool_source;

static inline struct parallel *pools_of_process(const struct process *process)
{
    return process->states.of[pool_source.index];
}
