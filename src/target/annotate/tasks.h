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

// Whether the `with` statement that is being entered could be suspended by an await.
bool tasks_caller_can_await(void);

// Tells plait that the range belongs to the running task.
void tasks_bind(nvtxRangeId_t range);

// Tells plait which task is running. Call it before a push or a mark, which may lie inside that task's range.
static inline void tasks_announce(void)
{
    if (atomic_load_explicit(&tasks_open_ranges, memory_order_relaxed) && collector) {
        const PyThreadState *thread = PyThreadState_Get();
        if (thread->context && tasks_may_be_running(thread))
            collector->enter_task(thread->context);
    }
}
