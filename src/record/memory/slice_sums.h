// Sums one process's allocations and frees into rows of the result (struct heap_event).
//
// Time is cut into short slices. The blocks that one stack allocates in one slice form a "cohort", and each
// slice writes one row for each cohort that has changed. So a hundred million allocations take only as many
// rows as there are busy stacks in each slice.
//
// A slice ends with its 10 ms period. It also ends just before the heap falls from a new peak, so that no
// peak hides inside a slice: neither one that beats all earlier ones by 0.2%, nor one that beats those of its
// period by 2%.
#pragma once
#include <stdbool.h>

#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "record/memory/weights.h"

struct cohort_state {
    struct heap_event row;                  // what has happened in the present slice
    uint32_t holders;                       // how many live blocks and mappings belong to it
    int64_t first_sliced_ns;                // the end of the slice in which it was allocated; 0 until then
    int64_t new_untouched, freed_untouched; // bytes that were never written to, in the present slice
    bool has_changed;                       // in the present slice
};

// All zeros at first, except for `put` and `context`.
struct slice_sums {
    void (*put)(void *context, enum event_kind kind, const struct heap_event *row);
    void *context;

    VEC(struct cohort_state) cohorts; // a cohort's id is its position here, from 1
    id_vec spare, changed; // the ids that are free, and those that have changed in the present slice
    struct idmap current;  // the cohorts that began in the present slice, by the caller's key
    int64_t now_ns, period_end_ns, sliced_at_ns;
    int64_t bytes, untouched_bytes; // live now
    int64_t period_touched_bytes;   // as `period_bytes`, without what is untouched
    int64_t highest_bytes,
        period_bytes; // the largest size at the end of any slice, and of one in this period
};

// Call this before applying what happened at that time. The time never goes back.
void slice_sums_advance(struct slice_sums *slice_sums, int64_t time_ns);
// The cohort with that key in the present slice, or 0.
static inline uint32_t slice_sums_find(const struct slice_sums *slice_sums, uint64_t key)
{
    return idmap_get(&slice_sums->current, key);
}
static inline int64_t slice_sums_birth_ns(const struct slice_sums *slice_sums, uint32_t cohort)
{
    return slice_sums->cohorts.at[cohort - 1].row.event.time_ns;
}
// `origin` has the thread, the stack and the open NVTX ranges (`context`) of the allocations.
uint32_t slice_sums_begin_cohort(struct slice_sums *slice_sums, uint64_t key, struct event origin);

// Adds a block to the cohort. Blocks are sampled, and `weight` has the bytes and the count that this one
// stands for, and their variance (`spread`).
void slice_sums_allocate(struct slice_sums *slice_sums, uint32_t cohort, struct weight weight);
// Adds blocks that are found only after they were allocated, at the time of `origin`. Returns their cohort.
uint32_t slice_sums_allocate_earlier(struct slice_sums *slice_sums, uint64_t key, struct event origin,
                                     struct weight weight, uint32_t blocks);
// Frees a block or a part of a mapping. `pieces_left` is how many pieces of it are left, which still belong
// to the cohort. To free several blocks at once, take one off it for each but the first.
void slice_sums_free(struct slice_sums *slice_sums, uint32_t cohort, struct weight weight, int pieces_left);

// Records that these bytes of a cohort have not been written to since they were allocated.
void slice_sums_add_untouched(struct slice_sums *slice_sums, uint32_t cohort, int64_t bytes);
// Records that some of those bytes were written to after all, at some time since `since_ns`.
void slice_sums_touch(struct slice_sums *slice_sums, uint32_t cohort, int64_t bytes, int64_t since_ns);

void slice_sums_end_slice(struct slice_sums *slice_sums);
void slice_sums_fini(struct slice_sums *slice_sums);
