// Sums one process's allocations and frees into the rows that store/file/model.h describes. A hundred million
// of them then take as many rows as there are busy stacks in each slice of time.
//
// A slice lasts 10 ms at most. It also ends just before the heap falls from a new height, so that no peak
// hides inside one: neither one that beats all earlier ones by 0.2%, nor those of its 10 ms by 2%.
#pragma once
#include <stdbool.h>

#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "record/memory/weights.h"

struct cohort_state {
    struct heap_event row;                  // of the present slice
    uint32_t holders;                       // blocks and regions
    int64_t first_sliced_ns;                // the end of the slice of its birth; 0 until then
    int64_t new_untouched, freed_untouched; // bytes, in the present slice
    bool has_news;
};

// All zeros at first, but for the first two.
struct ledger {
    void (*put)(void *context, enum event_kind kind, const struct heap_event *row);
    void *context;

    VEC(struct cohort_state) cohorts; // an id counts from 1
    id_vec spare, with_news;
    struct idmap young; // those of the present slice, by the caller's key
    int64_t now_ns, period_end_ns, sliced_at_ns;
    int64_t bytes, untouched_bytes;
    int64_t period_touched_bytes;        // as `period_bytes`, without what is untouched
    int64_t highest_bytes, period_bytes; // at the end of any slice, and of one in this period
};

// Before all that happened then. Time does not go back.
void ledger_advance(struct ledger *ledger, int64_t time_ns);
// 0 unless that key's cohort still takes blocks.
static inline uint32_t ledger_find(const struct ledger *ledger, uint64_t key)
{
    return idmap_get(&ledger->young, key);
}
// `origin` has the thread, the stack and the context.
uint32_t ledger_begin_cohort(struct ledger *ledger, uint64_t key, struct event origin);

// Adds a holder.
void ledger_allocate(struct ledger *ledger, uint32_t cohort, struct weight weight);
// `rests` holders take the place of the one that is freed, wholly or in part.
void ledger_free(struct ledger *ledger, uint32_t cohort, struct weight weight, int rests);

// These bytes of a cohort have been untouched since its birth.
void ledger_add_untouched(struct ledger *ledger, uint32_t cohort, int64_t bytes);
// Some of those were touched after all, at some time since `since_ns`.
void ledger_touch(struct ledger *ledger, uint32_t cohort, int64_t bytes, int64_t since_ns);

void ledger_end_slice(struct ledger *ledger);
void ledger_fini(struct ledger *ledger);
