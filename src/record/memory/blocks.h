// A hash table of a process's small live heap blocks, keyed by address. It probes linearly. All zeros is an
// empty table.
//
// This is not an idmap, whose values have 32 bits. A block's size and cohort lie beside its address, and an
// insertion or a removal also returns the old block. Each allocation or free thus costs one search.
#pragma once
#include <stddef.h>
#include <stdint.h>

struct block {
    uint64_t address;
    uint32_t size;
    uint32_t cohort; // the group of allocations that it is counted in (see slice_sums.h); 0 in an empty slot
};

struct blocks {
    struct block *slots;
    size_t count;
    int bits; // of the capacity
};

// Both return the block that was at the address, or one with cohort 0.
struct block blocks_put(struct blocks *blocks, struct block block);
struct block blocks_take(struct blocks *blocks, uint64_t address);
void blocks_fini(struct blocks *blocks);
