// Divides a span of time into bins of equal width, for a timeline. The last bin may be narrower.
#pragma once
#include "analysis/engine/selection.h"
#include "common/base/numbers.h"

enum { BINS_MOST_ROWS = 10000000 };

struct bins {
    int64_t from_ns, to_ns, width_ns;
    size_t count;
};

// The bins of the span of time that the user's query selects, as wide or as many as the query says, or else
// of a round width.
struct bins bins_for(const struct selection *selection);
// Says that there would be more than BINS_MOST_ROWS, and fails.
bool bins_refuse(struct error *err);

// The bin that has that time. A time outside the span is in the nearest bin.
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

// How much of an event's value lies before the end of a bin, if it is spread evenly over its duration.
static inline int64_t bins_value_until_end(const struct bins *bins, size_t bin, const struct event *event)
{
    int64_t until_end_ns = bins_start_ns(bins, bin + 1) - event->time_ns;
    return until_end_ns < event->duration_ns ? part_of(event->value, until_end_ns, event->duration_ns)
                                             : event->value;
}
