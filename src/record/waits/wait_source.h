// The source of waits: what threads were blocked on and who released it, their time with the GIL, and their
// time in the scheduler's queue.
//
// An `event_source` is a table of callbacks that the recording loop calls, with state of its own for the
// recording, each process and each thread.
#pragma once
#include "record/core/process.h"
#include "record/waits/open_waits.h"
#include "record/waits/socket_names.h"
#include "record/waits/thread_sums.h"
#include "store/write/recent_rows.h"

extern struct event_source wait_source;

struct recording_waits {
    struct releases releases;
    struct recent_rows objects; // what is waited for, by its type and identity
    uint64_t open_waits_hash;   // of the list that was last written to the result
};

struct process_waits {
    struct open_waits open_waits;
    struct idmap futex_users; // the kind of lock, by an address in libc
    struct socket_names sockets;
};

struct thread_waits {
    struct thread_sums sums;
    struct wire_gil reported_gil; // its GIL totals as of its end, or of its process's exit or exec
    int64_t reported_at_ns;
    pid_t outer_tid; // its id in plait's pid namespace; 0 until it has been looked up
};

static inline struct recording_waits *waits_of_recording(const struct recording *recording)
{
    return recording->states.of[wait_source.index];
}

static inline struct process_waits *waits_of_process(const struct process *process)
{
    return process->states.of[wait_source.index];
}

static inline struct thread_waits *waits_of_thread(const struct thread *thread)
{
    return thread->states.of[wait_source.index];
}
