// Work of a known amount of CPU time.
#pragma once
#include <time.h>

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((always_inline)) static inline void count_to(long steps)
{
    for (volatile long i = 0; i < steps; i++) { // the hot line
    }
}

__attribute__((always_inline)) static inline void spin(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        count_to(100000);
}
