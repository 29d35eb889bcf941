// Keeps track of which threads have been in a pool's library, when, and with what stack. Such a thread is a
// *caller* of the pool, and each sample, release or wait that it has there is a *visit*. So is
// the start of a thread.
//
// A pool is *listed* if runtimes.h knows its library. Any other library may turn out to have a pool, whose
// workers are first seen after they have been woken. So releases and waits count as visits in all libraries.
// Times count from the start of the result.
#pragma once
#include "record/callers/caller.h"
#include "record/core/process.h"
#include "record/pools/idle_waits.h"
#include "record/pools/pool_objects.h"

enum visit_kind { VISIT_RUNS, VISIT_WAKES, VISIT_WAITS, VISIT_STARTS_THREAD };

#define STILL_WAITING INT64_MAX

// Earlier calls of a thread that have woken the workers, and whose results it has not waited for.
struct backlog {
    uint64_t site;        // that of the last one; 0 if there are none
    int64_t time_ns;      // of the last one
    struct caller caller; // what they have in common
};

struct visit {
    enum visit_kind kind;
    int64_t from_ns, to_ns; // these differ only for a wait, whose end may be STILL_WAITING
    int64_t seen_before_ns; // when the thread had last been seen, here or elsewhere
    int64_t left_ns;        // when it was first seen outside the library, before its next visit; or 0
    uint64_t site;          // as in struct pool_entry
    struct caller caller;   // its stack begins at its entry into the library
    struct backlog backlog; // the thread's, at that time
};

enum { MOST_COLLECTING_WAITS = 4 };

// A release by a caller, which may have handed work to the pool.
struct hand_over {
    uint64_t site, call; // as in struct pool_entry; 0 for none
    int64_t time_ns;
    bool may_be_collected_later;
    uint32_t later_samples; // in other calls into the library
    struct caller caller;
    bool is_being_collected; // by another call
    // The call that collects the result may wait more than once. These are the sites of its waits so far.
    uint64_t finished_waits[MOST_COLLECTING_WAITS];
    size_t finished_wait_count;
};

struct pool_caller {
    struct pool *pool;
    pid_t tid;
    const struct library *own_pool; // that in which it is a worker itself; may be NULL
    bool counts;                    // else it is a worker that has not been seen to hand work to this pool
    VEC(struct visit) visits;       // by time; there is at least one
    struct hand_over uncollected;   // its last one, until it has waited for the result
    struct backlog backlog;         // those before that one
    int64_t woke_at_ns;             // the time of its last release
    uint64_t waited_in_call;        // the call of its last wait
    uint64_t last_call;             // that of its last visit
};

struct pool {
    const struct library *library;
    bool has_workers;
    bool has_seen_wakes; // a caller has woken a worker, or a worker a caller
    int64_t asked_at_ns; // when a caller last woke a worker
    struct idle_waits idle_waits;
    struct pool_objects objects;
    VEC(struct pool_caller *) callers;
    uint64_t version; // changes whenever a visit differs from its caller's last one

    // What has been learnt about the sites in the library.
    struct idmap waits_for_workers;  // those at which callers wait for the pool
    struct idmap waits_in_same_call; // those of them whose call hands the work over itself, with a credit
    struct idmap asynchronous_wakes; // those whose call returns, and leaves the waiting to a later one
    struct idmap synchronous_wakes;  // those whose call has waited itself, at any time

    // Its workers have run since `busy_since_ns` without a long break. The last such break began at
    // `rested_from_ns`.
    int64_t rested_from_ns, busy_since_ns, last_work_ns;
};

// The pools of a process. All zeros at first.
struct pools {
    VEC(struct pool *) all;
    bool has_native_threads; // it has had a thread that Python may not have started
};

// What is kept for a thread. All zeros at first.
struct visitor {
    VEC(struct pool_caller *) callers; // itself, in each pool that it has visited
    int64_t seen_ns;
    int64_t waits_since_ns; // when its wait began, if it was last seen in one that had not ended; else 0
};

// What a thread was doing with the stack that has just been unwound.
struct sighting {
    enum visit_kind kind;
    int64_t from_ns, to_ns;
    context_id context;
    uint64_t signal;         // the address of the semaphore or the like that it waits for or releases; or 0
    bool may_be_for_workers; // a wait on something that workers could signal
    bool has_timed_out;
};

static inline bool pool_is_listed(const struct pool *pool)
{
    return pool->library->pool.kind != POOL_NONE;
}

static inline struct visit *pool_caller_last_visit(const struct pool_caller *caller)
{
    return &caller->visits.at[caller->visits.count - 1];
}

// Whether pools other than the listed ones are looked for.
bool pools_are_found_by_behaviour(const struct process *process);
// Adds the pool if it is new.
struct pool *pools_find(struct pools *pools, const struct library *library);
// Takes the stack from `process->work`.
void pools_see(struct process *process, struct thread *thread, const struct sighting *sighting);
// The same for a thread that is about to start another.
void pools_see_thread_start(struct process *process, struct thread *thread, int64_t time_ns,
                            context_id context);
// Drops the visits that no event from `time_ns` on can need.
void pools_forget_before(struct pools *pools, const struct thread_set *threads, int64_t time_ns);
void pools_list_held_ids(const struct pools *pools, struct retired *out);
void pools_fini(struct pools *pools);

// Whether some caller was in the library when it was last seen.
bool pool_may_have_caller(const struct pool *pool);
// A release by that thread has woken one of the pool's workers. Returns whether it did so as a caller.
bool pool_see_wake(struct pools *pools, struct pool *pool, pid_t waker, int64_t time_ns);
// A worker has ended the wait that is this caller's last visit.
void pool_see_answer(struct pool_caller *caller);
// For the samples of its workers, roughly in their order.
void pool_see_work(struct pool *pool, int64_t time_ns);

// The visit's caller. It is ambiguous if the work of that thread's earlier calls may be unfinished. Free it.
struct caller pool_caller_of_visit(const struct pool *pool, const struct visit *visit);

// NULL if the thread has not visited that pool lately.
struct pool_caller *visitor_find(const struct visitor *visitor, const struct library *library);
// Also frees what it holds.
void visitor_end(struct visitor *visitor, int64_t end_ns);
