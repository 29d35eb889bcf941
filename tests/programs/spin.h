// Work of a known amount of CPU time.
#pragma once
#include <time.h>

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double thread_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

__attribute__((always_inline)) static inline void count_to(long steps)
{
    for (volatile long i = 0; i < steps; i++) { // the hot line
    }
}

__attribute__((always_inline)) static inline void spin(double seconds)
{
    // Reading the CPU clock invites the scheduler to switch threads between ticks, so it is done seldom.
    for (double end = thread_seconds() + seconds; (seconds = end - thread_seconds()) > 0;)
        for (double stop = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < stop;)
            count_to(100000);
}
