// The bins of a timeline.
#pragma once
#include "analysis/engine/selection.h"

enum { BINS_MOST_ROWS = 10000000 };

struct bins {
    int64_t from_ns, to_ns, width_ns;
    size_t count;
};

struct bins bins_for(const struct selection *selection);
// Says that there would be more than BINS_MOST_ROWS, and fails.
bool bins_refuse(struct error *err);

// A time outside them is in the nearest.
static inline size_t bins_at(const struct bins *bins, int64_t time_ns)
{
    return MIN((size_t)(MAX(time_ns - bins->from_ns, 0) / bins->width_ns), bins->count - 1);
}

static inline int64_t bins_start_ns(const struct bins *bins, size_t bin)
{
    return bins->from_ns + (int64_t)bin * bins->width_ns;
}

static inline int64_t bins_end_ns(const struct bins *bins, size_t bin)
{
    return MIN(bins_start_ns(bins, bin + 1), bins->to_ns);
}
