// The rate of the counter, as far as the agent has had time to measure it. SIGNAL-SAFE.
#pragma once
#include <stdint.h>

void tick_rate_start(void);
// Returns the nanoseconds in one tick. It measures the rate again each time that the process has doubled its
// age.
double tick_rate_ns(int64_t now_ns);
