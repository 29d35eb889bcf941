// Scales a sampled allocation up to what it stands for. A block that was sampled with probability p counts
// 1/p times, which makes every sum unbiased.
#pragma once
#include <math.h>

#include "store/file/model.h"

// `count` is the number of blocks in fixed point, where HEAP_COUNT_UNIT is one. `spread` is the variance of
// `bytes`, divided by the sampling interval.
struct weight {
    int64_t bytes, count, spread;
    int64_t untouched; // of a block that is freed: the part of its bytes that it never used
};

// `interval` is the mean number of bytes between samples. A block smaller than that is sampled with
// probability 1 - exp(-size / interval), and any other always. For a block that is always recorded, pass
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
