// Scales a sampled allocation up to what it stands for. A block that was sampled with probability p counts
// 1/p times, which makes every sum unbiased.
#pragma once
#include <math.h>

#include "store/file/model.h"

// In the units of a heap_event: `count` is times HEAP_COUNT_UNIT, and `spread` is the variance over the
// interval.
struct weight {
    int64_t bytes, count, spread;
    int64_t untouched; // of a block that is freed: the part of its bytes that it never used
};

// The probability is that of target/agent/heap/countdown.h. For a block that is always recorded, pass
// HEAP_EXACT.
static inline struct weight weight_of(int64_t size, int64_t interval)
{
    if (size >= interval || !size)
        return (struct weight){.bytes = size, .count = HEAP_COUNT_UNIT};
    double chance = -expm1(-(double)size / (double)interval), bytes = (double)size / chance;
    return (struct weight){.bytes = llround(bytes),
                           .count = llround(HEAP_COUNT_UNIT / chance),
                           .spread = llround(bytes * bytes * (1 - chance) / (double)interval)};
}
