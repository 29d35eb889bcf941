// Splits the self time of native and JIT-compiled functions by whether their instructions are vector or
// scalar ones.
#pragma once
#include "analysis/engine/selection.h"

struct vector_site {
    struct frame_label frame;
    group_id group;
    int64_t self_ns;
    int64_t parts_ns[ARITHMETIC_BITS]; // by the bits of enum arithmetic
};
typedef VEC(struct vector_site) vector_site_vec;

static inline int64_t vector_site_part(const struct vector_site *site, enum arithmetic kind)
{
    return site->parts_ns[__builtin_ctz(kind)];
}

// `keys` says what tells frames apart, as for frame_label.
void vectors_find_sites(struct selection *selection, unsigned keys, vector_site_vec *out);
