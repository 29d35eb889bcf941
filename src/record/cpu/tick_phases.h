// Notices a thread that the kernel's ticks cannot sample fairly. They are fair if the thread is equally
// likely to wake at any point between two of them. It is not if a clock paces it in step with them, or if it
// has to wait for a CPU, which a busy scheduler hands over at a tick.
#pragma once
#include <stdint.h>

enum { TICK_PHASES = 8 };

// All zeros at first.
struct tick_phases {
    int64_t wakes[TICK_PHASES]; // by the part of the tick's period that they fell into
    // By perf events and wrappers. The rest of its CPU time was the ticks' to sample, whether they hit it or not.
    int64_t sampled_fairly_ns;
};

void tick_phases_add_wake(struct tick_phases *phases, int64_t time_ns, int64_t tick_ns);
// Roughly how much of the thread's CPU time may have gone to the wrong stacks.
int64_t tick_phases_uneven_ns(const struct tick_phases *phases, int64_t cpu_ns, int64_t tick_ns);
