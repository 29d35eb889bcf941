// Keeps track of the event loops of one process: which thread runs each, and from which line. That line is
// the caller of the loop's tasks, so their suspended time joins their CPU time in a call tree.
#pragma once
#include "record/callers/caller.h"
#include "record/tasks/task_library.h"

// A stretch of time in which looks have found a loop busy with the same turn, and so not polling.
struct loop_turn {
    uint64_t identity; // 0 for none
    int64_t first_ns, last_ns;
};

struct event_loop {
    uint64_t key; // as its tasks give it
    int64_t looked_ns;
    bool is_running; // then; the rest holds only if it was

    uint64_t thread_state, pthread;
    pid_t tid;
    thread_id thread;
    struct caller caller;
    // When it was first found running, in the result's time. The thread's started ranges from before that are
    // around the loop.
    int64_t start_ns;
    // The thread's pushed ranges that began before this time are around the loop. Later ones are
    // inside the task that is running.
    int64_t outside_ns;
    struct loop_turn turn;
};

// All zeros at first.
struct event_loops {
    VEC(struct event_loop) all;
    struct idmap by_key; // positions in `all`, from 1
    address_vec threads;
    // In this look.
    bool has_listed_threads;
    bool has_met_unknown_thread; // a loop runs on a thread that the recorder has not heard of yet
};

// Call this once before the loops of a look are asked for. It forgets those that have long had no tasks.
void event_loops_begin_look(struct event_loops *loops, struct process *process, int64_t now_ns);
// NULL if the loop is not running. Valid until the next call. `now_ns` is that of event_loops_begin_look.
const struct event_loop *event_loops_find(struct event_loops *loops, struct task_look *look,
                                          const struct task_library *library, void *state, uint64_t key,
                                          int64_t now_ns);
// Records the turns that have not ended.
void event_loops_finish(struct event_loops *loops, struct process *process);
void event_loops_fini(struct event_loops *loops);
