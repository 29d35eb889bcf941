// Replays the lives of the selected blocks.
//
// Filters go by a block's allocation, wherever it was freed. The peak is that of the whole heap of the
// selected processes within the span, and a row has its part of it.
#pragma once
#include "analysis/engine/levels.h"

// Sets the totals' times and sizes of both peaks. Must come before a scan.
MUST_USE bool heap_find_peak(struct selection *selection, struct error *err);

// `birth` is an instant, which may lie before the span. A free takes away from the sums that its block was
// in.
typedef void heap_visitor(void *context, const struct event *birth, const struct heap_sums *sums);
MUST_USE bool heap_scan(struct selection *selection, heap_visitor *visit, void *context, struct error *err);

// The size of the selected blocks over time. `series_of` numbers them by their birth.
MUST_USE bool heap_read_levels(struct levels *levels, struct selection *selection,
                               uint32_t (*series_of)(void *context, const struct event *birth), void *context,
                               struct error *err);

// Whether the peak is so much made of pages which were never used that `touched` tells the truth better.
static inline bool heap_peak_misleads(const struct selection *selection)
{
    return heap_untouched_matters(selection->totals.whole_peak_bytes, selection->totals.whole_touched_bytes);
}

// Sums by a frame: the nearest of the user's own code.
struct heap_site {
    struct frame_label frame;
    group_id group;
    file_id file;
    struct heap_sums sums;
};
typedef VEC(struct heap_site) heap_site_vec;

// `keys` says what tells frames apart, as for frame_label. If `by_frame` is false, only groups do.
void heap_find_sites(struct selection *selection, bool by_frame, unsigned keys, heap_site_vec *out);

// Adds the columns from allocated_bytes on, and their cells. NULL gives absent ones.
void heap_add_columns(struct table *table);
void heap_put_sums(struct table *table, const struct result *result, const struct heap_sums *sums);
