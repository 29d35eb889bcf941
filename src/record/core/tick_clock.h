// Converts readings of the processor's counter (the TSC on x86-64) to nanoseconds since the start of the
// recording. The agent (plait's library in the profiled process) times NVTX ranges, waits and allocations
// with that counter. The conversion never jumps: an error is worked off gradually, so that a recalibration in
// the middle of a short range does not distort it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/wire/ranges.h"

struct tick_reading {
    uint64_t ticks;
    int64_t time_ns;
};

struct tick_clock {
    bool uses_counter; // else a tick is a nanosecond of CLOCK_MONOTONIC
    int64_t start_ns;
    struct tick_reading first;  // from which the rate is measured
    struct tick_reading anchor; // from which conversions count; each calibration moves it
    double tick_ns;             // the length of a tick
    int64_t scale;              // the same, times 2 to the power of TICK_SCALE_BITS
};

enum { TICK_SCALE_BITS = 40 };

// Whether the kernel holds the processor's counter to be steady, and the same on every core.
bool tick_clock_can_use_counter(void);
struct tick_reading tick_clock_read(bool uses_counter);
void tick_clock_start(struct tick_clock *clock, bool uses_counter, struct tick_reading now);
// To be called often, and once before the first conversion.
void tick_clock_calibrate(struct tick_clock *clock, struct tick_reading now);

// Only the low bits of `ticks` are used, since the agent sends no more with a range's push or pop.
static inline int64_t tick_clock_time(const struct tick_clock *clock, uint64_t ticks)
{
    int64_t since = (int64_t)((ticks - clock->anchor.ticks) << WIRE_TICKS_SHIFT) >> WIRE_TICKS_SHIFT;
    int64_t time_ns = clock->anchor.time_ns - clock->start_ns +
                      (int64_t)((__int128)since * clock->scale >> TICK_SCALE_BITS);
    return time_ns > 0 ? time_ns : 0;
}
