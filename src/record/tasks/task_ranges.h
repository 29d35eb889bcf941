// Says which ranges (spans of time that the program marks) hold a suspended task: its own, and those of its
// thread that are around the whole event loop. A range that the running task has pushed meanwhile does not.
#pragma once
#include "record/core/process.h"

struct suspended_task {
    pid_t tid;
    uint64_t python_context;
    const uint64_t *range_ids; // those that --range-function would give its coroutines
    size_t range_id_count;
    int64_t loop_start_ns, outside_ns; // as in its struct event_loop
};

// As of the record that was last read from the process's ring.
context_id task_ranges_context(struct process *process, const struct suspended_task *task);
