// The source of the events of thread pools. A source is a table of callbacks, which are called as the
// processes' ring buffers are read ("drained"). This one reads no records itself: record/cpu and record/waits
// hand it the events of workers, and it holds them (in struct parallel) until the threads that they work for
// are known.
#pragma once
#include "record/core/process.h"
#include "record/pools/parallel.h"

extern struct event_source pool_source;

// A thread may be a worker of one pool, and a caller of others.
struct thread_pools {
    struct worker worker;
    struct visitor visitor;
    bool is_pythons; // the module `threading` has started it
};

static inline struct parallel *pools_of_process(const struct process *process)
{
    return process->states.of[pool_source.index];
}

static inline struct thread_pools *pools_of_thread(const struct thread *thread)
{
    return thread->states.of[pool_source.index];
}
