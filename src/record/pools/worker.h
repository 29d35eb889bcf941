// Tells the threads of a library that work for its callers from those that work for nobody, such as a timer,
// an allocator's purger or a network thread. A worker is woken by another thread. A background thread wakes
// by itself: when a sleep or a timeout is over, or when something comes in from outside.
#pragma once
#include <sys/types.h>

#include "common/wire/waits.h"
#include "record/pools/routine.h"

struct library;

enum worker_role {
    // It has not slept yet, or it is not known who woke it. It counts only while a caller is in the library.
    WORKER_UNPROVEN,
    // A caller woke it, directly or through other workers. It may go on with the work once that has returned.
    WORKER_ASKED,
    WORKER_ON_ITS_OWN,
};

// All zeros at first.
struct worker {
    enum worker_role woke_as;
    uint64_t queue;      // the object on which it waits for work; 0 if it is not known to have one
    uint64_t asked_on;   // the object on which it was last asked
    bool has_been_asked; // at any time
    bool is_awaited;     // it wakes by itself, but a caller has waited for it: it polls for work
    int64_t alone_ns;    // the CPU time that it has lately used while it had no caller
    bool runs_alone;     // that has been too much for an unproven worker
    struct routine routine;
    uint64_t idle_object;  // that of its last wait which is known to have been for work; or 0
    int64_t idle_until_ns; // the end of its last wait for work
};

// A wait of the thread that has ended.
struct worker_wait {
    const struct wire_wait *sent;
    uint64_t object;
    bool has_waker;              // the thread that ended it is known
    enum worker_role waker_role; // WORKER_ASKED for a caller
    bool has_caller;             // some caller may be in the library
};

// Whether threads wait on this kind of object to be told of work or of its results.
bool worker_is_signal(enum wire_object object);
// Whether such a wait may just have been for a lock. Rust and Abseil make their mutexes of futexes.
bool worker_may_be_lock(const struct wire_wait *wait);

void worker_begin(struct worker *worker, const struct worker *creator);
enum worker_role worker_role(const struct worker *worker);

// Returns whether the wait was a part of the thread's work. It is false for any that may have been for work.
bool worker_see_wait(struct worker *worker, const struct worker_wait *wait);
// Whether the worker has waited, on a caller's behalf, for one that nobody is known to have asked.
bool worker_has_passed_work_on(const struct worker *worker, const struct worker_wait *wait);
// It has ended a caller's wait, in the role that it had then.
void worker_see_awaited(struct worker *worker, enum worker_role role);
// Whether a thread that runs on its own may only be spinning until there is work.
bool worker_may_be_spinning(const struct worker *worker);
// For each sample of such a thread or of an unproven worker, once it is known whether a caller was in the
// library. Returns whether the sample is work for that caller.
bool worker_see_sample(struct worker *worker, uint64_t shape, int64_t cpu_ns, bool has_caller);
