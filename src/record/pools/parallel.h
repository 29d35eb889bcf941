// Puts the samples of a thread pool's workers (OpenMP, BLAS, TBB) under the stack of the thread that they
// work for.
//
// That caller is inside the pool's library meanwhile, and is sampled there too. So a worker's sample is held
// until later samples have come, and is then joined to the caller's sample that is nearest in time. A
// sample's `context` is the id of the list of NVTX ranges that it lies in.
#pragma once
#include "record/callers/caller.h"
#include "record/stacks/library.h"
#include "store/file/model.h"

struct process;
struct thread;

// One sample of a possible caller.
struct caller_sample {
    int64_t time_ns;
    struct caller caller; // its stack begins at its entry into the library, and is empty if it was outside
};

// A thread that has been seen in one pool's library.
struct pool_caller {
    pid_t tid;
    const struct library *pool;
    int64_t last_inside_ns;
    VEC(struct caller_sample) samples; // by time
};

// A worker's sample that is being held.
struct pool_work {
    struct event event;
    const struct library *pool;
    pid_t tid, creator; // the worker, and the thread that started it
    pid_t context_from; // the likely caller, whose ranges the event has been given
    id_vec stack;
};

// All zeros at first.
struct parallel {
    VEC(struct pool_caller) callers;
    VEC(struct pool_work) held;
};

// These take the stack that has just been unwound, from `process->work`. The first is for a thread that is no
// worker, and the second for a worker. Times count from the start of the result.
void parallel_see_thread(struct process *process, pid_t tid, int64_t time_ns, context_id context);
void parallel_add_work(struct process *process, const struct thread *worker, const struct event *event);

// The tid of the thread that a worker works for, as far as is known so far; or 0.
pid_t parallel_likely_caller(const struct parallel *parallel, const struct thread *worker);
// Passes on the held samples that are old enough. All stacks up to `time_ns` must have been seen.
void parallel_settle(struct process *process, int64_t time_ns);
void parallel_fini(struct parallel *parallel);
