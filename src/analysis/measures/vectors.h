// Splits the self time of native and JIT-compiled functions by whether their instructions are vector or
// scalar ones.
#pragma once
#include "analysis/engine/selection.h"

// One function or line, in one group of --group-by.
struct vector_site {
    struct frame_label frame;
    group_id group;
    int64_t self_ns;
    int64_t parts_ns[ARITHMETIC_BITS]; // in vector and scalar instructions and loops; see enum arithmetic
};
typedef VEC(struct vector_site) vector_site_vec;

static inline int64_t vector_site_part(const struct vector_site *site, enum arithmetic kind)
{
    return site->parts_ns[__builtin_ctz(kind)];
}

// Reads the sums by stack of the events that the user's filters keep. `keys` is the set of --group-by keys
// that tell frames apart, such as function or line.
void vectors_find_sites(struct selection *selection, unsigned keys, vector_site_vec *out);
