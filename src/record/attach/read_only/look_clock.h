// Says when the watcher (plait's process that samples a program from outside) is to look at the threads next,
// and whether it woke in time.
//
// The looks are a Poisson process: the chance of one is the same at every instant, whatever came before. No
// rhythm of the program can fall in step with that. If looks are costly they become rarer, so that the
// watcher never takes more than a quarter of a CPU.
#pragma once
#include "record/attach/read_only/presence.h"

// How the watcher came to a CPU for the present look.
struct arrival {
    int cpu;
    int64_t time_ns; // by that CPU's scheduler clock
    bool is_late;    // the watcher had to wait for that CPU
};

struct look_clock {
    int64_t wanted_gap_ns;
    int64_t spacing_ns; // the mean time between two looks, with the watcher's work and its waits for a CPU
    // The CPU time of a look, and by how much the time between two looks exceeds the gap that was drawn.
    int64_t mean_work_ns, mean_excess_ns;
    int64_t drawn_gap_ns;
    int64_t last_look_ns, last_cpu_ns;
    int64_t delay_ns; // the watcher's time in the scheduler's queue, before it last slept
    // The counter from which random numbers are hashed.
    uint64_t dice;
    int proc_fd;
    // The scheduler's statistics of the watcher's own thread.
    struct presence own;
    bool has_hurried, is_real_time;
};

// For the thread that will look.
void look_clock_init(struct look_clock *clock, int64_t wanted_gap_ns);
void look_clock_fini(struct look_clock *clock);

// Returns the time of the next look.
int64_t look_clock_draw_next(struct look_clock *clock);
// These two come right before each sleep, and right after the one that ends with a look.
void look_clock_note_sleep(struct look_clock *clock);
struct arrival look_clock_arrive(struct look_clock *clock);
// Asks for real-time priority, for a watcher that often wakes late. Only the first call tries, and it
// succeeds only if that is permitted.
bool look_clock_hurry(struct look_clock *clock);
