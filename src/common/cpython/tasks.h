// Lists asyncio's tasks and where each one waits, without calling the interpreter. It works from 3.7, whose
// tasks have no names. Some tasks may be missed if the program runs meanwhile. SIGNAL-SAFE.
#pragma once
#include "common/cpython/frames.h"
#include "common/cpython/objects.h"

// Where one interpreter's asyncio keeps its tasks.
struct cpython_asyncio {
    uint64_t weak_set, eager_set; // sets of weak references to tasks, and of tasks; or 0
    // From 3.14, tasks that C implements are in circular lists. These are the offsets of a list's head in the
    // interpreter and in a thread state, and of the links in a task; or all 0.
    uint64_t interpreter_tasks, thread_tasks, task_node;
    uint64_t
        thread_loop; // the offset of the running loop in a thread state; 0 if that is in the thread's dict

    // The types that C implements. Their structures are private to Modules/_asynciomodule.c and have changed
    // in patch releases, so the offsets are taken from the size of a future, with which a task begins.
    uint64_t task_type, future_type;
    uint64_t future_state;
    uint64_t task_awaited; // the coroutine follows, then from 3.8 the name, and then the context
};

// The addresses of the objects that a task refers to.
struct cpython_task_fields {
    uint64_t awaited; // a task or a future; 0 if the task is running or is scheduled to
    uint64_t coroutine, name, context, loop;
};

// `module` is asyncio.tasks. Fails unless that has been imported to its end.
bool cpython_find_asyncio(const struct cpython_objects *objects, uint64_t interpreter, uint64_t module,
                          struct cpython_asyncio *out);
// Fails for a task that is done, and for any other object.
bool cpython_read_task(const struct cpython_objects *objects, const struct cpython_asyncio *asyncio,
                       uint64_t task, struct cpython_task_fields *out);
bool cpython_future_is_done(const struct cpython_objects *objects, const struct cpython_asyncio *asyncio,
                            uint64_t future);
// Whether a thread is running this event loop. `pid` is the process's, as it knows it: up to 3.11 a forked
// child keeps its parent's loop, with the parent's pid beside it.
bool cpython_runs_loop(const struct cpython_objects *objects, const struct cpython_asyncio *asyncio,
                       uint64_t thread_state, uint64_t loop, int32_t pid);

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
