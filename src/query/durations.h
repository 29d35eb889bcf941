// Exact statistics of how long the instances of a range took. Each distinct duration is kept once, with its
// count.
#pragma once
#include "base/idmap.h"
#include "base/vec.h"

struct duration_count {
    int64_t ns, count;
};

// All zeros at first.
struct durations {
    VEC(struct duration_count) distinct;
    struct idmap places; // once there are too many to go through
    int64_t count;
};

// Not after a rank or a quantile, which reorder the values.
void durations_add(struct durations *durations, int64_t ns, int64_t count);
void durations_fini(struct durations *durations);

// The value that would stand at `rank` if they were sorted.
int64_t durations_at(struct durations *durations, int64_t rank);
// Between the two nearest values, in proportion. There must be at least one.
int64_t durations_quantile(struct durations *durations, double fraction);
