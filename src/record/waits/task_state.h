// What the kernel says of a thread, through files in /proc that can be read without waking it. `proc_fd` is
// /proc/PID.
#pragma once
#include <sys/types.h>

#include "common/wire/waits.h"

// The CPU time of a thread that is running lags by up to a tick.
struct task_clock {
    int64_t cpu_ns, delay_ns;
    uint64_t runs; // how often it was given a CPU
};

struct task_call {
    uint64_t number; // all ones outside a system call
    uint64_t arguments[6], sp, pc;
};

enum task_state { TASK_GONE, TASK_RUNNING, TASK_ASLEEP };

// All zeros unless the text is that of a schedstat file.
struct task_clock task_state_parse_clock(const char *schedstat);
// Changes whenever the thread runs. 0 if it cannot be read.
uint64_t task_state_progress(int proc_fd, pid_t tid);
// Its time in the scheduler's queue so far, or 0.
int64_t task_state_run_delay_ns(int proc_fd, pid_t tid);
// Sets `out` for a thread that is asleep.
enum task_state task_state_read(int proc_fd, pid_t tid, struct task_call *out);
// Fills in `slot`, the description of a wait: what the call waits for, the stack pointer and the program
// counter. It clears the other registers.
void task_state_describe(const struct task_call *call, struct wire_wait_slot *slot);
// When a futex wait will time out, on the clock of clock_now_ns. INT64_MAX if it has no deadline, or one that
// counts from its unknown beginning.
int64_t task_state_deadline_ns(pid_t tid, const struct task_call *call);
// task_state_read and then task_state_describe. Fails unless the thread is asleep in a call that waits.
bool task_state_read_call(int proc_fd, pid_t tid, struct wire_wait_slot *slot);
