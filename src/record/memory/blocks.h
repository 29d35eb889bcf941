// The small blocks that are live, by address. All zeros is an empty table.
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
