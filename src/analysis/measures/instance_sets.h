// Picks the slow instances of a range, and the typical ones that they are compared with. A range is a span of
// time that the program marks through NVTX or ITT, and an instance is one run of it, such as one step of a
// loop. Its owner is the thread or asyncio task that it belongs to.
#pragma once
#include "analysis/engine/selection.h"
#include "analysis/measures/instance_rows.h"

// The start or the end of an instance.
struct instance_edge {
    // Each edge is listed again with owner 0, which stands for all owners, and a task's with
    // owner_of_all_tasks.
    owner_id owner;
    int64_t time_ns;
};

// Stands for all the tasks of a thread, in place of an owner.
static inline owner_id owner_of_all_tasks(wide_thread_id thread)
{
    return -thread;
}

// A time in which none of an owner's instances starts or ends, so that the number of open ones is constant.
struct steady_span {
    owner_id owner;
    int64_t from_ns, to_ns, open;
};

struct instance_set {
    instance_vec instances; // the longest first
    int64_t mean_ns;        // their mean duration, without pauses and what lies outside the query's time span
    VEC(struct instance_edge) starts, ends;
    struct steady_span last_spans[2]; // a cache for instance_set_count_open: for all owners, and for one
};

enum instance_set_kind { INSTANCES_SLOW, INSTANCES_TYPICAL, INSTANCE_SET_COUNT };

struct instance_sets {
    struct instance_set of[INSTANCE_SET_COUNT];
    int64_t count, median_ns; // of all that finished
    const char *name;         // of the slowest; NULL if there is no slow one
};

// The query says which are slow; by default those above the 99th percentile. Typical ones lie between the
// quartiles. Without --range it takes the range whose slowest instance stands out the most.
MUST_USE bool instance_sets_find(struct selection *selection, struct instance_sets *out, struct error *err);
void instance_sets_fini(struct instance_sets *sets);

// How many instances are open at that time: those of one owner, or with owner 0 those of all.
int64_t instance_set_count_open(struct instance_set *set, owner_id owner, int64_t time_ns);
