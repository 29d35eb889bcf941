// Says when the watcher is to look next, and whether it woke in time.
//
// The looks are a Poisson process: the chance of one is the same at every instant, whatever came before. No
// rhythm of the program can fall in step with that. If looks are costly they become rarer, so that the
// watcher never takes more than a quarter of a CPU.
#pragma once
#include "record/attach/read_only/presence.h"

// How the watcher came to a CPU for the present look.
struct arrival {
    int cpu;
    int64_t time_ns;  // as a presence's `left_cpu_ns` counts
    bool is_injected; // it had to wait for that CPU
};

struct look_clock {
    int64_t wanted_gap_ns;
    int64_t spacing_ns; // the mean time between two looks, with the watcher's work and its waits for a CPU
    int64_t mean_work_ns,
        mean_excess_ns; // a look's CPU time, and what it takes beyond the gap that was drawn
    int64_t drawn_gap_ns;
    int64_t last_look_ns, last_cpu_ns;
    int64_t delay_ns; // the watcher's time in the scheduler's queue, before it last slept
    uint64_t dice;
    int proc_fd;
    struct presence own;
    bool has_hurried, is_real_time;
};

// For the thread that will look.
void look_clock_init(struct look_clock *clock, int64_t wanted_gap_ns);
void look_clock_fini(struct look_clock *clock);

int64_t look_clock_draw_next(struct look_clock *clock);
// These two come right before each sleep, and right after the one that ends with a look.
void look_clock_note_sleep(struct look_clock *clock);
struct arrival look_clock_arrive(struct look_clock *clock);
// For a watcher that is late. Succeeds only the first time, and only if real-time priority is permitted.
bool look_clock_hurry(struct look_clock *clock);
