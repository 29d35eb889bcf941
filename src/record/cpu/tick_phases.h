// Notices a thread that the kernel's ticks cannot sample fairly. They are fair if the thread is equally
// likely to wake at any point between two of them. It is not if a clock paces it in step with them, or if it
// has to wait for a CPU, which a busy scheduler hands over at a tick. A thread's start counts as a wake.
#pragma once
#include <stdint.h>

enum { TICK_PHASES = 8 };

// Of one thread, or of several alike. All zeros at first.
struct tick_phases {
    int64_t wakes[TICK_PHASES]; // by the part of the tick's period that they fell into
    int64_t cpu_ns;             // set once the thread has ended
    // The part of that which perf events and plait's wrappers of libc calls sampled. The rest was for the
    // ticks to hit or to miss.
    int64_t sampled_fairly_ns;
};

void tick_phases_add_wake(struct tick_phases *phases, int64_t time_ns, int64_t tick_ns);
void tick_phases_add(struct tick_phases *sum, const struct tick_phases *more);
// Roughly how much of the CPU time may have gone to the wrong stacks.
int64_t tick_phases_uneven_ns(const struct tick_phases *phases, int64_t tick_ns);
