// Events are stored in chunks of many rows. These are the figures that the `events` table keeps beside each
// chunk, so that a reader can skip one without unpacking it.
#pragma once
#include "store/file/model.h"

struct chunk_summary {
    int64_t start_ns, end_ns;
    int64_t total; // the sum of the events' values, or of the durations of NVTX ranges
};

static inline struct chunk_summary chunk_summarise(enum event_kind kind, const int64_t *rows, size_t count)
{
    const struct event_descriptor *descriptor = event_descriptor(kind);
    size_t width = descriptor->width;
    struct chunk_summary summary = {INT64_MAX, INT64_MIN, 0};
    for (const int64_t *row = rows; row < rows + count * width; row += width) {
        int64_t time_ns = row[EVENT_TIME_COLUMN], duration_ns = row[EVENT_DURATION_COLUMN];
        // A row about heap blocks also counts their frees, up to `age_ns` after its end.
        int64_t age_ns = descriptor->row_type == ROW_HEAP ? ((const struct heap_event *)row)->age_ns : 0;
        summary.start_ns = MIN(summary.start_ns, time_ns);
        summary.end_ns = MAX(summary.end_ns, time_ns + duration_ns + age_ns);
        int64_t value = descriptor->row_type == ROW_RANGE ? duration_ns : ((const struct event *)row)->value;
        // The waits of very many tasks can add up to more than the total holds.
        if (__builtin_add_overflow(summary.total, value, &summary.total))
            summary.total = INT64_MAX;
    }
    return summary;
}
