// What `plait merge` needs to put results on one axis.
#pragma once
#include "store/write/writer.h"

// Writes when the recording began by each clock, whose monotonic clock that is, and how good the other is.
void host_clock_describe(struct store_writer *writer, int64_t start_ns);
