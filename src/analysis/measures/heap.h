// Computes the heap's size over time, its peak, and how much each stack has allocated, freed and kept.
//
// A row of the heap (struct heap_event) is about the blocks that one stack allocated in a short time. That
// time, with the thread and the stack, is their "birth". The user's filters apply to the birth, wherever a
// block was freed. The peak is that of the whole heap of the selected processes within the time span, and
// each stack has its part of it. The "touched" heap is that without the pages that were never used.
#pragma once
#include "analysis/engine/levels.h"

// Sets the time and size of the peak in `selection->totals`, with and without the pages that were never used.
// Must come before heap_scan.
MUST_USE bool heap_find_peak(struct selection *selection, struct error *err);

// `birth` has no duration, and may lie before the time span. For a free, `sums` has negative sizes, which
// cancel those that the block's allocation added.
typedef void heap_visitor(void *context, const struct event *birth, const struct heap_sums *sums);
MUST_USE bool heap_scan(struct selection *selection, heap_visitor *visit, void *context, struct error *err);

// Adds the size of the selected blocks over time to `levels`, which can follow several curves (series).
// `series_of` says which series the blocks of a birth count for.
MUST_USE bool heap_read_levels(struct levels *levels, struct selection *selection,
                               uint32_t (*series_of)(void *context, const struct event *birth), void *context,
                               struct error *err);

// Whether so much of the peak was never used that the peak of the touched memory should be shown instead.
static inline bool heap_peak_misleads(const struct selection *selection)
{
    return heap_untouched_matters(selection->totals.whole_peak_bytes, selection->totals.whole_touched_bytes);
}

// The sums of the stacks that have the same innermost frame of the user's own code.
struct heap_site {
    struct frame_label frame;
    group_id group;
    file_id file;
    struct heap_sums sums;
};
typedef VEC(struct heap_site) heap_site_vec;

// `keys` says what tells frames apart, as for frame_label. If `by_frame` is false, only the groups of
// --group-by keep sites apart.
void heap_find_sites(struct selection *selection, bool by_frame, unsigned keys, heap_site_vec *out);

// Adds the columns from allocated_bytes on, and their cells. NULL gives absent ones.
void heap_add_columns(struct table *table);
void heap_put_sums(struct table *table, const struct result *result, const struct heap_sums *sums);
