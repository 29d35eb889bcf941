// Chooses the caller that a pool's worker works for at some instant, from the callers' visits (visits.h)
// before and after it. If several were in the library at once, it does not choose between them.
#pragma once
#include "record/pools/visits.h"

// The workers of a listed pool that run for longer than this after a call do not work for it.
#define LONGEST_SPIN_NS (2 * SECOND)

struct question {
    const struct pool *pool;
    int64_t time_ns;
    int64_t near_ns;       // a caller's sample tells where that thread is for this long before and after
    pid_t creator;         // the thread that started the worker
    bool may_outlast_call; // the worker may go on after its caller has left the library
};

struct choice {
    pid_t tid; // 0 if there is no caller. If there are several, one of them
    struct caller caller;
    const struct library *own_pool; // in which the caller is a worker, or all of them are; may be NULL
};

// Free the result's `caller`.
struct choice choice_make(const struct question *question);
// The thread that the worker works for, as far as is known so far; or NULL.
const struct pool_caller *choice_likely_caller(const struct pool *pool, pid_t creator);
