// A set of spans of time, which may overlap, for looking up those that hold a given time. Each has a key,
// such as its thread, and a look-up sees the spans of one key. All zeros is an empty set.
#pragma once
#include <stdbool.h>

#include "common/base/vec.h"

struct span {
    int64_t key, start_ns, end_ns;
    uint32_t value; // whatever the caller likes
    uint32_t outer; // the nearest span before it that ends later, as its index plus one; or 0
};

typedef VEC(struct span) span_set;

void spans_add(span_set *spans, int64_t key, int64_t start_ns, int64_t end_ns, uint32_t value);
// Sorts the set. Call this after adding, and before any look-up.
void spans_seal(span_set *spans);
// Use this in place of spans_seal for a set with one key. It also joins the spans that overlap.
void spans_merge(span_set *spans);

// Of the spans that hold all of the given time, the one that began last; or NULL.
const struct span *spans_find(const span_set *spans, int64_t key, int64_t start_ns, int64_t end_ns);
// How much of the given time a merged set holds.
int64_t spans_overlap_ns(const span_set *spans, int64_t start_ns, int64_t end_ns);
