// A sorted set of address ranges that do not overlap. It holds large heap blocks, and mappings, of which any
// part can be unmapped. All zeros is an empty set.
#pragma once
#include <stdbool.h>

#include "common/base/vec.h"
#include "store/file/ids.h"

struct region {
    uint64_t start, end;
    uint32_t cohort;   // the group of allocations that it is counted in; 0 if it only reserves address space
    stack_id stack;    // that reserved it; 0 if that is not known
    int64_t untouched; // the bytes of a block that have never been used, once it is measured
    bool is_measured;

    // These are for an arena (arenas.h).
    location_id marker; // the leaf of its pages' stacks, which names the library that mapped it
    int64_t mapped_ns;
    int64_t waiting_since_ns; // since when it has had new pages that no sample explains; or 0
};
typedef VEC(struct region) region_vec;

// It must overlap none.
void regions_add(region_vec *regions, struct region region);
// NULL unless one begins there.
struct region *regions_at(const region_vec *regions, uint64_t start);

// NULL unless one has that address.
const struct region *regions_holding(const region_vec *regions, uint64_t address);
// Its position; the number of regions if there is none.
size_t regions_first_ending_after(const region_vec *regions, uint64_t address);

struct region_cut {
    struct region piece;
    int pieces_left; // how many regions are left of the one that it was cut from: 0, 1 or 2
};

// Removes the first piece that lies between the two addresses. Fails if there is none.
bool regions_cut(region_vec *regions, uint64_t start, uint64_t end, struct region_cut *out);
