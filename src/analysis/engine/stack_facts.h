// What a stack says about why its thread waits or runs, whatever frames the query shows.
//
// User code is the program's own, as opposed to that of libraries and the interpreter.
#pragma once
#include "analysis/engine/frames.h"

// The function of `work` or `task` is 0 if the stack has no such frame.
struct stack_facts {
    bool is_read;           // false for a slot of the cache that is still empty
    bool has_user_code;     // not counting frames that a worker process inherited at the fork
    bool has_work;          // it has user code, or runs a task of an executor
    bool in_worker_process; // one that multiprocessing started
    bool polls_event_loop, takes_from_queue, uses_simple_queue;
    bool listens;             // it waits for a client's connection
    bool is_for_caller;       // another thread has handed the work over, and `task` is that thread's
    bool awaits_work;         // it is a suspended task's, which waits for a queue, an event or a client
    bool awaits_in_library;   // it is a suspended task's, whose user code has called more than the loop's
                              // functions
    struct result_frame work; // the innermost frame of user code; or else of Python; or else any
    // For a thread pool's worker, the innermost user code of its caller. All else here is about its own
    // frames.
    struct result_frame caller;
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

// What the key `task` calls the stack's task; NULL if it has none.
static inline const char *stack_facts_task_name(const struct result *result, const struct stack_facts *facts)
{
    return facts->task.function ? frame_function(result, &facts->task)->name : NULL;
}

// Whether this is the thread whose progress is the program's.
bool thread_is_main(const struct result *result, const struct stack_facts *facts, thread_id thread);
// Whether the thread waits because it has nothing to do: an event loop, a server without clients, a process
// that only supervises others, or a worker between tasks.
bool wait_is_idle(const struct result *result, const struct stack_facts *facts,
                  const struct wait_event *wait);
// The same for a suspended task. One that is inside a range of its own, or that is ready, is never idle.
bool task_wait_is_idle(const struct result *result, const struct stack_facts *facts,
                       const struct task_wait_event *wait);
// Whether this is an idle wait that simply lasts as long as the program happens to run. The poll of a main
// thread's event loop is not, unless it serves clients: such a program ends once its requests are answered.
bool wait_idles_indefinitely(const struct result *result, const struct stack_facts *facts,
                             const struct wait_event *wait);
// Whether the wait is for mutual exclusion, as opposed to a lock by which threads signal each other.
bool wait_is_exclusion(const struct result *result, const struct stack_facts *facts,
                       const struct wait_event *wait);
// Whether the wait is for an object that programs use in both of those ways, such as a semaphore.
bool wait_may_be_exclusion(const struct result *result, const struct wait_event *wait);
// Whether the wait is for a thread or a child process.
bool wait_is_join(const struct result *result, const struct wait_event *wait);
