// Sets the groups of two results side by side, pairing those whose texts are equal. Unlike comparison.h it
// gives plain differences, and does not judge whether they are noise.
#pragma once
#include "analysis/diff/matching.h"
#include "analysis/engine/cost_groups.h"

struct group_difference {
    struct group_texts texts;
    struct cost of[SIDE_COUNT];
    struct cost saved; // the base less the new
};
typedef VEC(struct group_difference) group_difference_vec;

// `metrics` is a set, and not empty. The largest difference in the first of them comes first, whichever way
// it goes. The groups' texts are copied into `texts`.
void group_differences_find(struct costs *const sides[SIDE_COUNT], struct group_namer namer, unsigned metrics,
                            struct interner *texts, group_difference_vec *out);
