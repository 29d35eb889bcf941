// The time for which tasks, such as asyncio's, were suspended. It is apart from the waits of threads: any
// number of a thread's tasks can be suspended at once, also while the thread runs.
#pragma once
#include "store/file/model.h"

enum task_wait_kind {
    TASK_WAIT_AWAIT = 0, // for something to happen
    TASK_WAIT_LOOP = 1,  // for its turn, after that has happened
    TASK_WAIT_KIND_COUNT
};

// The tasks that were found on one stack and in the same ranges, at one instant. The value is the time that
// they stand for, and is an estimate. The thread is the one that runs their event loop.
struct task_wait_event {
    struct event event;
    int64_t kind;        // an enum task_wait_kind
    int64_t samples;     // how many tasks were found so
    int64_t is_for_work; // they wait for a queue or an event that the stack does not show
};

// The stack of a suspended task is the frames that run its loop, this marker, the task's own frames, and the
// marker of its kind of wait.
#define MARKER_TASK "[task]"
#define MARKERS_OF_TASK_WAITS \
    { \
        "[await]", "[loop wait]" \
    }
