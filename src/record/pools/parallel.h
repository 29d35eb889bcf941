// Puts what a native thread pool's workers do under the stack and the ranges of the thread that they work
// for.
//
// A *pool* is the threads that began in one library. Its *callers* are the threads that have been seen in
// that library (visits.h). Which caller a worker works for is known only some time afterwards (choice.h), so
// its events are held until then. Threads that work for nobody are told apart by how they wake (worker.h).
//
// A `context` is the id of a list of NVTX ranges. Times count from the start of the result.
#pragma once
#include "record/pools/visits.h"
#include "record/pools/wakes.h"
#include "record/pools/worker.h"
#include "record/pools/worker_stacks.h"
#include "record/stacks/sample_stack.h"
#include "record/waits/releases.h"

// A worker's event that is being held.
struct held_work {
    enum event_kind kind;
    struct shared_wait wait; // only a wait uses more than its `struct event`
    const struct library *pool;
    pid_t tid, creator; // the worker, and the thread that started it
    enum worker_role role;
    bool is_awaited; // by a worker that a caller has asked
    // Ranges can be read only as a sample comes. So this is who seemed to be the caller then, that thread's
    // ranges, and those with the worker's own inside them.
    pid_t likely_caller;
    context_id likely_context, nested_context;
};

// What is kept for a process. All zeros at first.
struct parallel {
    struct pools pools;
    struct wakes wakes;
    struct worker_stacks stacks;
    VEC(struct held_work) held;
    int64_t settled_ns; // the events up to this time have been passed on
    // The last poll has seen the waits that were open then, and had begun by this time.
    int64_t waits_seen_until_ns;
    bool has_caught_up; // all records from before that poll have been read
};

// For the sources of events. These take the stack that has just been unwound, from `process->work`.

// For every stack of any thread. It finds out whether the thread belongs to a pool.
void parallel_see_stack(struct process *process, struct thread *thread, stack_id stack);
// These two return true if they hold the event, and will write it.
bool parallel_take_sample(struct process *process, struct thread *thread, const struct wire_sample *sample,
                          const struct event *event);
bool parallel_take_wait(struct process *process, struct thread *thread, const struct wire_wait *sent,
                        const struct shared_wait *wait);
void parallel_see_open_wait(struct process *process, pid_t tid, const struct shared_wait *wait);
void parallel_see_release(struct process *process, struct wire_target target,
                          const struct sample_stack *stack);
void parallel_see_thread_start(struct process *process, const struct sample_stack *stack);

// The same for CPU time that is added to an earlier sample. It needs no new stack.
bool parallel_take_tail(struct process *process, const struct thread *thread, const struct event *event);

// Passes on the held events up to that time.
void parallel_settle(struct process *process, int64_t time_ns);
void parallel_fini(struct parallel *parallel);
