// Puts the samples of a pool's workers under the stack of the thread that they work for.
//
// That thread is inside the pool's library meanwhile, and is sampled there too. So a worker's sample is held
// until the later ones have come, and goes with the caller's that is nearest in time. All zeros at first.
#pragma once
#include "record/stacks/library.h"
#include "store/file/model.h"

struct process;
struct thread;

struct sighting {
    int64_t time_ns;
    context_id context;
    id_vec stack; // from its entry into the library to the root; empty if it was outside
};

// A thread that has been seen in one pool's library.
struct pool_caller {
    pid_t tid;
    const struct library *pool;
    int64_t last_inside_ns;
    VEC(struct sighting) sightings; // by time
};

struct pool_work {
    struct event event;
    const struct library *pool;
    pid_t tid, creator, context_from;
    id_vec stack;
};

struct parallel {
    VEC(struct pool_caller) callers;
    VEC(struct pool_work) held;
};

// These two take the stack from the process's workspace. Times are the result's.
void parallel_see_thread(struct process *process, pid_t tid, int64_t time_ns, context_id context);
void parallel_add_work(struct process *process, const struct thread *worker, const struct event *event);

// Whom a worker works for, as far as is known so far; or 0.
pid_t parallel_likely_caller(const struct parallel *parallel, const struct thread *worker);
// Puts the samples that are old enough. All stacks up to `time_ns` must have been seen.
void parallel_settle(struct process *process, int64_t time_ns);
void parallel_fini(struct parallel *parallel);
