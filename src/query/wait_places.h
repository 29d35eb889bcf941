// The rows of the waits view, with those that differ only in their object joined: a loop that waits for
// a hundred futures is one place. Idle ones come last, and the longest first.
#pragma once
#include "query/table.h"

struct wait_place {
    size_t row; // its longest
    int64_t objects, wait_ns, count, max_ns, unfinished;
    bool is_idle;
};

typedef VEC(struct wait_place) wait_place_vec;

// `waits` is in the view's own order, and `out` is empty.
void wait_places_find(const struct table *waits, wait_place_vec *out);
struct wait_place wait_place_of_row(const struct table *waits, size_t row);
