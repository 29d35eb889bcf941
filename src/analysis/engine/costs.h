// Sums a selection's events in all metrics in one pass, where the selection's own buckets have one metric.
//
// The sums are kept apart by thread, stack, open ranges, wait object and bin, so that they can be filtered
// and grouped afterwards. cost_groups.h and cost_calls.h tally them.
#pragma once
#include "analysis/engine/bins.h"

// Has no padding.
struct cost_key {
    uint32_t thread, stack;
    uint32_t object; // that a wait was for
    uint32_t bin;
    uint32_t path;  // of the ranges around it
    uint32_t range; // in place of a stack and a path, for the duration of ranges
};

struct cost_entry {
    struct cost_key key;
    struct cost cost;
    struct bucket bucket; // stands for the entry in a tally
};

// Gives the text that a filter's pattern is matched with. What `key_id` means is up to the caller.
typedef const char *cost_key_text(unsigned key_id, struct result *result, const struct cost_key *key,
                                  const struct result_frame *frame);

// Filters combine as filter.h says. Unlike a query's, one on frames sees a single frame.
struct cost_filter {
    unsigned key_id; // below 32
    cost_key_text *text_of;
    enum filter_subject {
        FILTER_OF_FRAME, // does not apply to the duration of ranges, which has no frame
        FILTER_OF_THREAD,
        FILTER_OF_RANGE, // matches if any of the open ranges does
    } subject;
    bool negated;
    const char *pattern;
};
typedef VEC(struct cost_filter) cost_filter_vec;

bool cost_filters_keep(const cost_filter_vec *filters, struct result *result, const struct cost_key *key,
                       const struct result_frame *frame);

// The caller sets the first three members, and the rest is zeros.
struct costs {
    struct selection *selection;
    struct bins bins; // for CPU time; all zeros for none
    bool has_ranges;  // whether there are entries for the duration of ranges

    unsigned metrics; // the set that the result was recorded for
    VEC(struct cost_entry) entries;
    struct cost whole; // the sum of the entries
    frame_vec frames;
};

// Keeps the entries whose leaf frame passes the filters.
MUST_USE bool costs_gather(struct costs *costs, const cost_filter_vec *filters, struct error *err);
void costs_fini(struct costs *costs);

// From the root, without the markers that only say what kind of time it is. Valid until the next call.
const frame_vec *costs_frames(struct costs *costs, const struct cost_entry *entry);
// The last of those.
const struct result_frame *costs_leaf(struct costs *costs, const struct cost_entry *entry);

// The metric that a report is ordered by.
static inline enum cost_metric costs_main_metric(const struct costs *costs)
{
    return costs->metrics & 1U << COST_CPU ? COST_CPU : COST_ALLOCATED;
}
