// Watches one process's waits from outside while they last, so that a hung program has stacks. All zeros at
// first.
//
// The agent (plait's library in the process) wraps libc's blocking functions, and reports a wait only when it
// ends. Meanwhile the wrapper publishes the wait in the thread's *slot* in shared memory. Long waits that
// pass through no wrapper are found by *looks* at the thread in /proc. Both are checked in each *round*,
// which is one pass of plait's loop over the processes. An agent is *injected* if it was loaded into a
// process that was already running.
#pragma once
#include "record/waits/releases.h"

struct process;

// The stack of an open wait is taken once it has lasted this long.
#define LONG_WAIT_NS (100 * MILLISECOND)

enum { NOT_ASLEEP = -1 };

// What is known of one slot's thread.
struct open_wait {
    uint64_t since_ticks; // when the slot's wait began, if its stack has been taken; else 0
    int64_t cpu_ns;       // the thread's CPU clock by then; NOT_ASLEEP if it was sampled in the call
    bool is_unwrapped;    // `wait` is one outside the wrappers, as far as it has been seen
    struct shared_wait wait;
    uint64_t progress; // the scheduler's counts at the last look, and its time
    int64_t looked_at_ns;
    bool is_known; // the thread's present sleep has been looked into

    // These are for an injected agent.
    bool has_had_first_look;
    bool needs_second_look; // the first one could not tell since when the thread has waited
    bool is_from_before;  // the agent had not seen the thread when `wait` was found, and will tell of its end
    bool has_been_spared; // one look has found that the thread has run since, and left `wait` open
    int64_t busy_ns;      // the thread's time on a CPU and in the scheduler's queue, before that wait
};

struct open_waits {
    VEC(struct open_wait) slots;
    uint32_t next_look;
    int64_t last_round_ns;
    int64_t read_until_ns; // the process's records have been read up to this time
    int64_t seen_until_ns; // the waits in slots that began by this time have been looked at, or have ended
};

typedef VEC(struct wait_event) wait_vec;

// For when all records that the process has sent have been read.
void open_waits_note_caught_up(struct process *process);
void open_waits_watch(struct process *process, int64_t now_ns);
// Appends the waits that are open, without their lengths.
void open_waits_list(struct process *process, wait_vec *out);
// For a thread that has ended inside a wait.
void open_waits_cancel(struct process *process, uint64_t since_ticks, pid_t tid, int64_t end_ns);
// Ends them all.
void open_waits_finish(struct process *process, int64_t end_ns);
