// What a stack says about why its thread waits or runs, whatever frames the query shows.
#pragma once
#include "analysis/engine/frames.h"

// The function of `work` or `task` is 0 if the stack has no such frame.
struct stack_facts {
    bool is_read;       // false for a slot of the cache that is still empty
    bool has_user_code; // not counting what a worker process has from the parent that forked it
    bool has_work;      // that, or a task of an executor
    bool in_worker_process, polls_event_loop, takes_from_queue, uses_simple_queue, listens;
    struct result_frame work; // the innermost of that user code; or else of Python; or else any
    struct result_frame task; // the coroutine or callback that an event loop is running
};

// All zeros at first.
struct stack_facts_cache {
    VEC(struct stack_facts) by_stack;
    frame_vec frames;
};

struct stack_facts stack_facts_find(struct stack_facts_cache *cache, const struct frame_expander *expander,
                                    stack_id stack);
void stack_facts_cache_fini(struct stack_facts_cache *cache);

// Whether this is the thread whose progress is the program's.
bool thread_is_main(const struct result *result, const struct stack_facts *facts, thread_id thread);
// An event loop with nothing to do, a server without clients or its supervisor, or a worker that waits for
// work.
bool wait_is_idle(const struct result *result, const struct stack_facts *facts,
                  const struct wait_event *wait);
// An idle wait that lasts as long as the program happens to run. The poll of a main thread's event loop is
// none, unless it serves clients: a program that only asks others ends when that has its answers.
bool wait_is_parked(const struct result *result, const struct stack_facts *facts,
                    const struct wait_event *wait);
// A lock that keeps threads apart, as opposed to one by which they signal.
bool wait_is_exclusion(const struct result *result, const struct stack_facts *facts,
                       const struct wait_event *wait);
// An object that programs use for either of those, such as a semaphore.
bool wait_may_be_exclusion(const struct result *result, const struct wait_event *wait);
bool wait_is_join(const struct result *result, const struct wait_event *wait);
