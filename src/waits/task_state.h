// What the kernel says of a thread, which it does without waking it. `proc_fd` is /proc/PID.
#pragma once
#include <sys/types.h>

#include "wire/waits.h"

// Changes whenever the thread runs. 0 if it cannot be read.
uint64_t task_state_progress(int proc_fd, pid_t tid);
// Its time in the scheduler's queue so far, or 0.
int64_t task_state_run_delay_ns(int proc_fd, pid_t tid);
// Sets the slot's target, stack pointer and program counter, and clears its other registers. Fails unless
// its thread is asleep in a call that waits.
bool task_state_read_call(int proc_fd, struct wire_wait_slot *slot);
