// Stretches of time under keys, to be looked up by time. They may overlap. All zeros is an empty set.
#pragma once
#include <stdbool.h>

#include "common/base/vec.h"

struct span {
    int64_t key, start_ns, end_ns;
    uint32_t value;
    uint32_t outer; // the nearest one before it that ends later, counting from 1
};

typedef VEC(struct span) span_set;

void spans_add(span_set *spans, int64_t key, int64_t start_ns, int64_t end_ns, uint32_t value);
// After adding, and before any look-up.
void spans_seal(span_set *spans);
// Instead of that, for a set with one key: joins those that overlap.
void spans_merge(span_set *spans);

// Of those that hold all of the given time, the one that began last; or NULL.
const struct span *spans_find(const span_set *spans, int64_t key, int64_t start_ns, int64_t end_ns);
// How much of the given time a merged set holds.
int64_t spans_overlap_ns(const span_set *spans, int64_t start_ns, int64_t end_ns);
