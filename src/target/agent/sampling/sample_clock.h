// Decides which of a thread's signals become samples, and how much CPU time each stands for (its "weight").
// The weight never depends on what the thread was doing, since that would bias the profile. SIGNAL-SAFE.
//
// Every tick of the kernel that finds the thread running raises a signal. The recorder (the plait process)
// may add a perf event, which samples user mode. From then on only the ticks that find the thread in the
// kernel count.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct sample_clock {
    // The CPU time that ticks had charged at the last signal: in all, and in user mode.
    int64_t ticks_ns, user_ticks_ns;
    int64_t unsampled_ns; // the weight of all samples that were due and could not be taken
    int64_t least_lag_ns; // of those ticks behind the CPU clock, since they last fell behind

    // If the sampling interval is longer than a tick, only some ticks are samples. These are the CPU time
    // until the next sample, and its weight.
    int64_t until_due_ns, due_weight_ns;

    bool has_perf_event;
    int64_t user_ticks_since_perf_ns;

    bool switches_often; // so often that a perf event would slow the thread down
    struct {
        int64_t time_ns, switches;
        int signals_since;
    } checked;
};

// `cpu_ns` is how much CPU time the thread has used before it is sampled.
void sample_clock_begin(struct sample_clock *clock, pid_t tid, int64_t cpu_ns, int64_t now_ns);

// These two are for the thread's own signal handler. They return the weight of the sample, or 0 for none.
int64_t sample_clock_on_tick(struct sample_clock *clock, int64_t now_ns);
int64_t sample_clock_on_perf_event(struct sample_clock *clock, int64_t now_ns);
// After sample_clock_on_tick: whether several ticks have missed the thread since this last said so. They do
// if it shares a CPU, and the scheduler takes it off before each tick. `cpu_ns` is its CPU clock.
bool sample_clock_ticks_fall_behind(struct sample_clock *clock, int64_t cpu_ns);

// Counts as unsampled the ticks that have found the thread since its last signal, while it had no timer.
void sample_clock_skip_ticks(struct sample_clock *clock, pid_t tid);
// All that is known to be unsampled, with the ticks whose signal has not arrived.
int64_t sample_clock_unsampled_ns(const struct sample_clock *clock, pid_t tid);
