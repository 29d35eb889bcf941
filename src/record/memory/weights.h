// What a sampled block stands for. One that had the chance p counts 1/p times, which makes every sum
// unbiased.
#pragma once
#include <math.h>

#include "store/file/model.h"

// In the units of a heap_event.
struct weight {
    int64_t bytes, count, spread;
    int64_t untouched; // of a block that is freed: the part of its bytes that it never used
};

// As target/agent/heap/countdown.h chooses. The interval of a block that is always recorded is HEAP_EXACT.
static inline struct weight weight_of(int64_t size, int64_t interval)
{
    if (size >= interval || !size)
        return (struct weight){.bytes = size, .count = HEAP_COUNT_UNIT};
    double chance = -expm1(-(double)size / (double)interval), bytes = (double)size / chance;
    return (struct weight){.bytes = llround(bytes),
                           .count = llround(HEAP_COUNT_UNIT / chance),
                           .spread = llround(bytes * bytes * (1 - chance) / (double)interval)};
}
