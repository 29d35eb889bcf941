// Exact statistics of how long each run of an NVTX range took. Each distinct duration is kept once, with its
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
    // Both give a duration's position in `distinct`, from 1.
    struct idmap positions; // used once there are too many for a linear search
    uint32_t
        *short_positions; // indexed by the duration; used for short ones once there are very many instances
    int64_t count;
};

enum { DURATIONS_SHORT_NS = 1 << 15 };

// Adds the duration if it is new, and returns its position in `distinct`, from 1.
uint32_t durations_find(struct durations *durations, int64_t ns);

// Must not be called after durations_at or durations_quantile, which reorder the values.
static inline void durations_add(struct durations *durations, int64_t ns, int64_t count)
{
    uint32_t position =
        durations->short_positions && (uint64_t)ns < DURATIONS_SHORT_NS ? durations->short_positions[ns] : 0;
    position = position ? position : durations_find(durations, ns);
    durations->distinct.at[position - 1].count += count;
    durations->count += count;
}

void durations_fini(struct durations *durations);

// The value that would stand at `rank` if they were sorted.
int64_t durations_at(struct durations *durations, int64_t rank);
// Interpolates between the two nearest values. There must be at least one.
int64_t durations_quantile(struct durations *durations, double fraction);
