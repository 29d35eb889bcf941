// Supports NVTX ranges in asyncio tasks. Tasks take turns on a thread, so their ranges cannot lie on its
// stack of pushed ones, and are started and ended instead. plait is told which task each belongs to, by the
// task's contextvars.Context, through `collector`, its table of calls beyond NVTX (NULL outside plait).
#pragma once
#include "target/annotate/annotate.h"

// How many ranges of tasks are open, on all threads.
extern _Atomic size_t tasks_open_ranges;

// Each generator or coroutine that is running adds an entry to the thread's exc_info list.
static inline bool tasks_may_be_running(const PyThreadState *thread)
{
    return thread->exc_info->previous_item != NULL;
}

// Greenlets take turns too, so each is a task, except for a thread's main one. There this gives NULL, and
// elsewhere what plait knows the task by.
static inline const void *tasks_in_greenlet(void)
{
    bool has_greenlets = collector && COLLECTOR_HAS(collector, greenlet_task) &&
                         atomic_load_explicit(collector->has_greenlets, memory_order_relaxed);
    return has_greenlets ? collector->greenlet_task(PyThreadState_Get()->context) : NULL;
}

// What plait knows the running task by; NULL if there is nothing.
static inline const void *tasks_running(void)
{
    const void *in_greenlet = tasks_in_greenlet();
    return in_greenlet ? in_greenlet : PyThreadState_Get()->context;
}

// Whether the `with` statement that is being entered could be suspended by an await.
bool tasks_caller_can_await(void);

// Tells plait that the range belongs to the running task.
void tasks_bind(nvtxRangeId_t range);

// Tells plait which task is running. Call it before a push or a mark, which may lie inside that task's range.
static inline void tasks_announce(void)
{
    if (atomic_load_explicit(&tasks_open_ranges, memory_order_relaxed) && collector) {
        const PyThreadState *thread = PyThreadState_Get();
        const void *in_greenlet = tasks_in_greenlet();
        if (in_greenlet)
            collector->enter_task(in_greenlet);
        else if (thread->context && tasks_may_be_running(thread))
            collector->enter_task(thread->context);
    }
}
