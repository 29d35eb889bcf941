// Whether a thread of another process is on a CPU at this moment.
//
// The kernel says "running" also of a thread that waits for a CPU. Such a thread stands where it woke or was
// switched out, which is not where its CPU time goes. But the scheduler counts both how often a thread was
// given a CPU and how often it left one, and the first count is ahead exactly while it is on one.
#pragma once
#include "record/waits/task_state.h"

// One thread's files in /proc, and what they have said.
struct presence {
    int proc_fd;
    pid_t tid;
    int clock_fd, switches_fd; // each -1 if the file is opened for each reading
    struct task_clock clock;   // from the schedstat file, at the last presence_update
    int64_t switches;          // how often it had left a CPU by then
    int64_t left_cpu_ns;       // when it was last on one, by that CPU's own clock; 0 if that is not known
    int64_t lead_when_off;     // `clock.runs` minus `switches`, while it is off the CPU
    bool is_on_cpu;
    int glances_left;          // above 0 if it has lately had many turns on a CPU between two updates
    struct task_clock glanced; // at the last presence_glance; all zeros if that read nothing
};

struct presence_place {
    bool can_run; // it is on that CPU, or waits for it
    int cpu;
};

// Whether this kernel has the counts. Without them every thread that can run counts as on a CPU.
bool presence_is_exact(void);

// `proc_fd` is its process's folder, and is borrowed.
void presence_init(struct presence *presence, int proc_fd, pid_t tid, bool keeps_files);
void presence_fini(struct presence *presence);

// Changes nothing in `presence`. Fails if the thread is gone.
bool presence_read_clock(const struct presence *presence, struct task_clock *out);
// Brings `presence` up to date. Returns whether the thread has been on a CPU since the last time.
bool presence_update(struct presence *presence);
// An update takes some tens of microseconds, in which the caller may keep a thread's partner from its CPU.
// The thread then soon has to sleep, and would be found off the CPU too often. A glance is a much quicker
// first reading, of a thread whose turns are that short. After the next update, the second function tells
// whether the thread is known to have been on a CPU then.
void presence_glance(struct presence *presence);
bool presence_was_on_cpu_at_glance(const struct presence *presence);
struct presence_place presence_find_place(const struct presence *presence);

// For the caller's own thread, which has just woken: when it got its CPU, by the same clock as `left_cpu_ns`.
int64_t presence_arrival_ns(struct presence *own);
