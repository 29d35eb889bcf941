// The timeline of NVTX counters. A bin of time has the mean of its values, or else the last value before it.
#pragma once
#include "analysis/engine/selection.h"

// `out` has the columns that timeline.c declares for a counter.
MUST_USE bool counters_add_rows(struct selection *selection, struct table *out, struct error *err);
