// The slow instances of a range, and the typical ones that they are compared with.
#pragma once
#include "analysis/engine/selection.h"
#include "analysis/measures/instance_rows.h"

struct cohort_edge {
    int64_t owner, time_ns; // owner 0 stands for all
};

// A time in which none of an owner's instances starts or ends.
struct cohort_lull {
    int64_t owner, from_ns, to_ns, open;
};

struct cohort {
    instance_vec instances; // the longest first
    int64_t mean_ns;        // of the time that was recorded, and lies in the span
    VEC(struct cohort_edge) starts, ends;
    struct cohort_lull last_lulls[2]; // that were asked about: of all, and of one owner
};

enum cohort_kind { COHORT_SLOW, COHORT_TYPICAL, COHORT_COUNT };

struct cohorts {
    struct cohort of[COHORT_COUNT];
    int64_t count, median_ns; // of all that finished
    const char *name;         // of the slowest; NULL if there is no slow one
};

// Slow ones are as the query says, or above p99. Typical ones lie between the quartiles.
// Without --range it takes the range whose slowest instance stands out the most.
MUST_USE bool cohorts_find(struct selection *selection, struct cohorts *out, struct error *err);
void cohorts_fini(struct cohorts *cohorts);

// How many instances are open then: of one thread or task, or with 0 of any.
int64_t cohort_count_open(struct cohort *cohort, int64_t owner, int64_t time_ns);
