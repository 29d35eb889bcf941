// Describes this host's clocks in the result, so that `plait merge` can put several results on one time axis.
#pragma once
#include "store/write/writer.h"

// Writes the start by the wall clock and the monotonic one, an id of the latter, and the error of the former.
void host_clock_describe(struct store_writer *writer, int64_t start_ns);
