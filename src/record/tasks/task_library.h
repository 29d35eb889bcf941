// The interface of a library whose tasks take turns on a thread, such as asyncio or trio.
//
// A suspended task is on no thread's stack, so no sample of a thread finds it. The recorder therefore takes a
// *look* at random instants: it reads the program's memory from outside, lists the tasks, and reads some or
// all of them. A library only says how to do that. When to look, which tasks to read, what each stands for,
// its ranges and its events are the same for all libraries, which record/tasks/task_source.c lists.
//
// The program runs on during a look, so any object may be half changed or freed. A stack counts only once two
// readings have agreed on it.
#pragma once
#include "record/tasks/task_look.h"

enum task_activity {
    TASK_RUNS,     // or is in a call that blocks its thread; the thread's own events cover that
    TASK_AWAITS,   // it is suspended until something happens
    TASK_IS_READY, // it could go on, and waits for its turn
};

// All zeros before a library's `read`.
struct seen_task {
    enum task_activity activity;
    uint64_t loop;             // any number but 0 that is the same for all tasks of one event loop
    uint64_t python_context;   // the contextvars.Context by which its ranges know it; or 0
    int64_t due_ns;            // if it sleeps: when it becomes ready, on CLOCK_MONOTONIC; else 0
    bool is_in_queue_or_event; // its innermost frame waits for one whose own code has no frames
};

// For `due_ns`, from the seconds of time.monotonic(), which may be any number.
static inline int64_t task_due_ns(double due_s)
{
    return due_s > 0 && due_s < 1e9 ? (int64_t)(due_s * 1e9) : 0;
}

// How a thread's frames show that its loop is running tasks and not polling, and in which turn between two
// polls.
struct turn_frames {
    // The loop is running tasks if this function is so many calls below the one that the runner has called.
    const char *function, *end_of_path;
    size_t depth;
    // The function that the runner has called notes the time after each poll, in one of its first so many
    // local variables.
    size_t local_count;
};

// `state` is the library's own, for one process. It is all zeros at first.
struct task_library {
    const char *module; // the library is left alone until this is in sys.modules
    size_t state_size;

    // Finds the types and objects that the other functions need. It is called about once a second, and
    // before each look for as long as it fails.
    bool (*prepare)(struct task_look *look, void *state, uint64_t module);
    // Appends the address of each task. That of a weak reference to one has TASK_IS_WEAK added.
    void (*list)(struct task_look *look, void *state, address_vec *out);
    // Fails unless a task that has not ended is at that address. For one that does not run, this leaves its
    // frames in `look->walk`, innermost first, and their addresses in `look->frame_addresses`.
    bool (*read)(struct task_look *look, void *state, uint64_t task, struct seen_task *out);
    // Whether the thread with that PyThreadState is running the loop. Tasks of a stopped loop do not count.
    bool (*is_run_by)(struct task_look *look, void *state, uint64_t loop, uint64_t thread_state);

    // The rest may be NULL.

    // Whether a frame of this function runs a loop. Tasks are put under the innermost such frame of their
    // thread. Without this function they are at the root.
    bool (*is_runner)(struct python_name function);
    // Without this, a read-only attach does not know how long the loop goes without a poll.
    const struct turn_frames *turn;
    // Frees what the state holds.
    void (*fini)(void *state);
};

extern const struct task_library asyncio_library, trio_library, gevent_library;
