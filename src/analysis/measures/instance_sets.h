// The slow instances of a range, and the typical ones that they are compared with.
#pragma once
#include "analysis/engine/selection.h"
#include "analysis/measures/instance_rows.h"

struct instance_edge {
    int64_t owner, time_ns; // owner 0 stands for all
};

// A time in which none of an owner's instances starts or ends.
struct steady_span {
    int64_t owner, from_ns, to_ns, open;
};

struct instance_set {
    instance_vec instances; // the longest first
    int64_t mean_ns;        // of the time that was recorded, and lies in the span
    VEC(struct instance_edge) starts, ends;
    struct steady_span last_spans[2]; // that were asked about: of all, and of one owner
};

enum instance_set_kind { INSTANCES_SLOW, INSTANCES_TYPICAL, INSTANCE_SET_COUNT };

struct instance_sets {
    struct instance_set of[INSTANCE_SET_COUNT];
    int64_t count, median_ns; // of all that finished
    const char *name;         // of the slowest; NULL if there is no slow one
};

// Slow ones are as the query says, or above p99. Typical ones lie between the quartiles.
// Without --range it takes the range whose slowest instance stands out the most.
MUST_USE bool instance_sets_find(struct selection *selection, struct instance_sets *out, struct error *err);
void instance_sets_fini(struct instance_sets *sets);

// How many instances are open then: of one thread or task, or with 0 of any.
int64_t instance_set_count_open(struct instance_set *set, owner_id owner, int64_t time_ns);
