// What the result says of a chunk of events besides its rows.
#pragma once
#include "store/file/model.h"

struct chunk_summary {
    int64_t start_ns, end_ns, total;
};

// The rows of every kind begin with a time and a duration. A cohort's row reaches to the end of its slice.
static inline struct chunk_summary chunk_summarise(enum event_kind kind, const int64_t *rows, size_t count)
{
    size_t width = event_width(kind);
    struct chunk_summary summary = {INT64_MAX, INT64_MIN, 0};
    for (const int64_t *row = rows; row < rows + count * width; row += width) {
        int64_t age_ns = event_is_of_cohort(kind) ? ((const struct heap_event *)row)->age_ns : 0;
        summary.start_ns = MIN(summary.start_ns, row[0]);
        summary.end_ns = MAX(summary.end_ns, row[0] + row[1] + age_ns);
        summary.total += width != RANGE_COLUMNS ? ((const struct event *)row)->value : row[1];
    }
    return summary;
}
