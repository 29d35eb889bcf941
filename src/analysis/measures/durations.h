// Exact statistics of how long the instances of a range took. Each distinct duration is kept once, with its
// count.
#pragma once
#include "common/base/idmap.h"
#include "common/base/vec.h"

struct duration_count {
    int64_t ns, count;
};

// All zeros at first.
struct durations {
    VEC(struct duration_count) distinct;
    struct idmap places;    // once there are too many to go through
    uint32_t *short_places; // by the duration, once there are very many
    int64_t count;
};

enum { DURATIONS_SHORT_NS = 1 << 15 };

// Returns its place, from 1.
uint32_t durations_find(struct durations *durations, int64_t ns);

// Not after a rank or a quantile, which reorder the values.
static inline void durations_add(struct durations *durations, int64_t ns, int64_t count)
{
    uint32_t place =
        durations->short_places && (uint64_t)ns < DURATIONS_SHORT_NS ? durations->short_places[ns] : 0;
    place = place ? place : durations_find(durations, ns);
    durations->distinct.at[place - 1].count += count;
    durations->count += count;
}

void durations_fini(struct durations *durations);

// The value that would stand at `rank` if they were sorted.
int64_t durations_at(struct durations *durations, int64_t rank);
// Between the two nearest values, in proportion. There must be at least one.
int64_t durations_quantile(struct durations *durations, double fraction);
