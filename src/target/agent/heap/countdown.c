#include "target/agent/heap/countdown.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"

// The natural logarithm, to within 1e-9. The agent (plait's library in the profiled program) does not link
// libm.
static double logarithm(double value)
{
    uint64_t bits = double_to_bits(value), fraction_bits = (UINT64_C(1) << 52) - 1;
    double fraction = double_from_bits((bits & fraction_bits) | double_to_bits(1)),
           ratio = (fraction - 1) / (fraction + 1), sum = 0;
#pragma GCC unroll 9
    for (int odd = 17; odd > 0; odd -= 2)
        sum = sum * (ratio * ratio) + 1.0 / odd;
    return 2 * ratio * sum + ((int)(bits >> 52) - 1023) * 0.6931471805599453;
}

static uint64_t draw_gap(struct countdown *countdown, uint64_t interval)
{
    countdown->random += UINT64_C(0x9e3779b97f4a7c16); // even, so that it stays odd
    double uniform = (double)(int64_t)(hash_word(0, countdown->random) >> 11 | 1) * 0x1p-53;
    return (uint64_t)(int64_t)MAX(-logarithm(uniform) * (double)(int64_t)interval, 0);
}

static void set_gap(struct countdown *countdown, uint64_t gap, uint64_t interval)
{
    countdown->left = MIN(gap, interval);
    countdown->beyond = gap - countdown->left;
}

void countdown_begin(struct countdown *countdown, uint64_t seed, uint64_t interval)
{
    countdown->random = hash_word(1, seed) | 1;
    set_gap(countdown, draw_gap(countdown, interval), interval);
}

bool countdown_chooses(struct countdown *countdown, uint64_t size, uint64_t interval)
{
    if (size >= interval)
        return true;
    uint64_t gap = countdown->left + countdown->beyond;
    set_gap(countdown, size > gap ? draw_gap(countdown, interval) : gap - size, interval);
    return size > gap;
}
