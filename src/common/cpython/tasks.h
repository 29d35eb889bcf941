// Lists asyncio's tasks and where each one waits, without calling the interpreter. It works from 3.7, whose
// tasks have no names. Some tasks may be missed if the program runs meanwhile. SIGNAL-SAFE.
#pragma once
#include "common/cpython/frames.h"

struct cpython_task {
    uint64_t address;
    uint64_t awaited; // the task or future that it waits for, or 0
    char name[128];   // as Task.get_name() gives it, in UTF-8
    bool is_running;
};

// Visits each task that is not done, in no order. During a visit `walk->frames` holds the task's chain of
// awaits, from the innermost coroutine. The caller sets up `walk` as for cpython_walk_frames.
void cpython_list_tasks(struct cpython_walk *walk,
                        void (*visit)(void *context, const struct cpython_task *task), void *context);
