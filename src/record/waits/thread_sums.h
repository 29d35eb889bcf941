// Turns a thread's running sums into events: its time in the scheduler's queue, its time with the GIL, and
// the time that others waited for the GIL meanwhile. Times count from the start of the recording. A *context*
// is the id of the ranges (spans of time that the program marks through NVTX) that are open at an event.
#pragma once
#include "record/core/recording.h"

// The sums as far as events have been written for them.
struct thread_sums {
    thread_id thread;
    stack_id gil_stack; // where the thread was last seen holding the GIL
    context_id gil_context;
    struct wire_gil gil;
    int64_t start_ns, gil_at_ns, run_delay_ns, run_delay_at_ns;
};

void thread_sums_add_run_delay(struct recording *recording, struct thread_sums *sums, int64_t time_ns,
                               int64_t delay_ns);
// The thread's time with the GIL goes to this stack from now on.
void thread_sums_set_gil_stack(struct thread_sums *sums, uint32_t stack, uint32_t context);
// Gives the time since the last call to the sums' stack.
void thread_sums_add_gil(struct recording *recording, struct thread_sums *sums, int64_t time_ns,
                         struct wire_gil gil);
// For a wait during which the thread held the GIL. The wait's stack gets its part of the GIL time.
void thread_sums_add_gil_wait(struct recording *recording, struct thread_sums *sums, struct wire_gil gil,
                              const struct event *wait);
