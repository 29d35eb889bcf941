// Reads the system's clocks, in nanoseconds. SIGNAL-SAFE.
#pragma once
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

// Returns 0 if the clock cannot be read, as when its thread or process is gone.
static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? now.tv_sec * SECOND + now.tv_nsec : 0;
}

// The time base of every record.
static inline int64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

// The period of the kernel's tick, which is the resolution of its coarse clocks.
static inline int64_t clock_tick_ns(void)
{
    struct timespec tick;
    return clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0 ? tick.tv_nsec : 10 * MILLISECOND;
}

static inline struct timespec clock_timespec(int64_t time_ns)
{
    return (struct timespec){.tv_sec = time_ns / SECOND, .tv_nsec = time_ns % SECOND};
}

// The kernel's CPU clocks (include/linux/posix-timers.h). The first two advance a tick at a time.
enum cpu_clock { CPU_CLOCK_TICKS = 0, CPU_CLOCK_USER_TICKS = 1, CPU_CLOCK_EXACT = 2 };

// For a thread of this process; 0 is the caller.
static inline clockid_t clock_of_thread(pid_t tid, enum cpu_clock which)
{
    return (clockid_t)(~(unsigned)tid << 3 | 4 | which);
}

// For any process, until it is reaped.
static inline clockid_t clock_of_process(pid_t pid)
{
    return (clockid_t)(~(unsigned)pid << 3 | CPU_CLOCK_EXACT);
}
