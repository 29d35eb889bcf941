// The small blocks that are live, by address. All zeros is an empty table.
//
// This is not an idmap, whose values have 32 bits. A block's size and cohort lie beside its address, and an
// insertion or a removal also returns the old block. Each allocation or free thus costs one search.
#pragma once
#include <stddef.h>
#include <stdint.h>

struct block {
    uint64_t address;
    uint32_t size;
    uint32_t cohort; // 0 for no block
};

struct blocks {
    struct block *slots;
    size_t count;
    int bits; // of the capacity
};

// Both return the block that was at the address.
struct block blocks_put(struct blocks *blocks, struct block block);
struct block blocks_take(struct blocks *blocks, uint64_t address);
void blocks_fini(struct blocks *blocks);
