// Exact statistics of how long the instances of a range took. Both functions reorder the values.
#pragma once
#include "base/vec.h"

typedef VEC(int64_t) duration_vec;

// The value that would stand at `rank` if they were sorted.
int64_t durations_at(duration_vec *durations, size_t rank);
// Between the two nearest values, in proportion. There must be at least one.
int64_t durations_quantile(duration_vec *durations, double fraction);
