// Keeps the ranges (spans of time that the program marks) that child tasks have inherited from their parents.
// A task is known by the address of its contextvars.Context.
#pragma once
#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "store/file/ids.h"

// A range in the table of started ones. It has ended if another instance, or none, is at that position.
struct inherited_range {
    uint64_t instance;
    uint32_t position;
};

typedef VEC(struct inherited_range) inherited_range_vec;

struct inheritance {
    thread_id thread; // on which the task was created
    inherited_range_vec ranges;
};

// All zeros at first.
struct inheritances {
    struct idmap by_context; // the position in `all`, from 1
    VEC(struct inheritance) all;
    id_vec spare;
};

// Replaces what the Context had, and takes over the list of ranges.
void inheritances_put(struct inheritances *inheritances, uint64_t context, struct inheritance inheritance);
// NULL if the Context has inherited nothing on this thread. Another thread can run in a copy too, but it is
// no task: if it runs a job, it has the ranges from that.
const inherited_range_vec *inheritances_find(const struct inheritances *inheritances, uint64_t context,
                                             thread_id thread);
void inheritances_remove(struct inheritances *inheritances, uint64_t context);
void inheritances_fini(struct inheritances *inheritances);
