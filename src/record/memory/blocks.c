#include "record/memory/blocks.h"

#include <stdlib.h>

#include "common/base/alloc.h"

enum { FEWEST_BITS = 10 };

static size_t capacity_of(const struct blocks *blocks)
{
    return blocks->slots ? (size_t)1 << blocks->bits : 0;
}

static inline size_t home_of(const struct blocks *blocks, uint64_t address)
{
    return (address ^ address >> 21) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - blocks->bits);
}

static inline struct block *find(const struct blocks *blocks, uint64_t address)
{
    size_t index = home_of(blocks, address), mask = capacity_of(blocks) - 1;
    while (blocks->slots[index].cohort && blocks->slots[index].address != address)
        index = (index + 1) & mask;
    return &blocks->slots[index];
}

static void resize(struct blocks *blocks, int bits)
{
    struct blocks old = *blocks;
    blocks->bits = bits;
    blocks->slots = alloc_zeroed((size_t)1 << bits, sizeof *blocks->slots);
    for (size_t i = 0; i < capacity_of(&old); i++)
        if (old.slots[i].cohort)
            *find(blocks, old.slots[i].address) = old.slots[i];
    free(old.slots);
}

struct block blocks_put(struct blocks *blocks, struct block block)
{
    if (blocks->count * 3 >= capacity_of(blocks) * 2)
        resize(blocks, blocks->slots ? blocks->bits + 1 : FEWEST_BITS);
    struct block *slot = find(blocks, block.address), old = *slot;
    blocks->count += !old.cohort;
    *slot = block;
    return old;
}

struct block blocks_take(struct blocks *blocks, uint64_t address)
{
    struct block *slot = blocks->slots ? find(blocks, address) : NULL;
    if (!slot || !slot->cohort)
        return (struct block){0};
    struct block taken = *slot;
    // A later entry moves into the hole unless its search would not pass there.
    size_t mask = capacity_of(blocks) - 1, hole = (size_t)(slot - blocks->slots);
    for (size_t next = (hole + 1) & mask; blocks->slots[next].cohort; next = (next + 1) & mask) {
        if (((next - home_of(blocks, blocks->slots[next].address)) & mask) >= ((next - hole) & mask)) {
            blocks->slots[hole] = blocks->slots[next];
            hole = next;
        }
    }
    blocks->slots[hole].cohort = 0;
    blocks->count--;
    return taken;
}

void blocks_fini(struct blocks *blocks)
{
    free(blocks->slots);
    *blocks = (struct blocks){0};
}
