// Describes this host's clocks in the result, so that `plait merge` can put several results on one time axis.
#pragma once
#include "store/write/writer.h"

// Writes the start time by the wall clock and by the monotonic clock, an id that is equal wherever the
// monotonic clock is the same, and the wall clock's maximum error.
void host_clock_describe(struct store_writer *writer, int64_t start_ns);
