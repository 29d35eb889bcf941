// Measures the rate of the processor's counter (the TSC on x86-64) against the system's clock. SIGNAL-SAFE.
#pragma once
#include <stdint.h>

void tick_rate_start(void);
// Returns the nanoseconds in one tick. It measures the rate again each time that the process has doubled its
// age.
double tick_rate_ns(int64_t now_ns);
