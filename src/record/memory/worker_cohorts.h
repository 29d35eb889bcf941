// Puts what a thread pool's workers allocate under the code that they work for. That caller is known only
// some time afterwards (record/pools/errand.h). So the rows about a worker's cohort (see slice_sums.h) are
// held until then, and its stack is changed in them and in the cohort. All zeros at first.
#pragma once
#include "record/memory/slice_sums.h"
#include "record/pools/errand.h"
#include "store/retention/sweeping.h"

struct worker_cohort {
    uint32_t id;
    struct event birth; // as it was at first
    struct errand errand;
    location_id leaf; // is added to the errand's stack; may be 0
};

struct held_row {
    enum event_kind kind;
    struct heap_event row;
};

struct worker_cohorts {
    VEC(struct worker_cohort) waiting;
    struct idmap by_birth; // the id of a waiting cohort, by a hash of its birth
    VEC(struct held_row) rows;
};

// Call this before the cohort's slice ends. It does nothing if there is no errand.
void worker_cohorts_add(struct worker_cohorts *cohorts, const struct slice_sums *slice_sums, uint32_t id,
                        struct errand errand, location_id leaf);
// Returns true if it holds the row, and will write it.
bool worker_cohorts_take_row(struct worker_cohorts *cohorts, enum event_kind kind,
                             const struct heap_event *row);
// Puts the cohorts that were born up to that time under their callers, and writes their rows.
void worker_cohorts_settle(struct process *process, int64_t time_ns);
void worker_cohorts_list_held_ids(const struct worker_cohorts *cohorts, struct retired *out);
void worker_cohorts_fini(struct worker_cohorts *cohorts);
