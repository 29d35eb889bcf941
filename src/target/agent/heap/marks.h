// A bitmap of the heap blocks that were sampled, so that only their frees are sent. It has a bit for each 8
// bytes of address space.
//
// The bits of each GiB are mapped when the first is set, and only the pages with a bit set become resident.
// Unlike a hash table, this keeps neighbouring blocks in one cache line, and can never fill up.
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { MARKS_REGION_BITS = 30, MARKS_REGIONS = 1 << 18 };

extern _Atomic uint8_t *_Atomic marks_regions[MARKS_REGIONS];

static inline _Atomic uint8_t *_Atomic *marks_region(uint64_t address)
{
    return &marks_regions[(address >> MARKS_REGION_BITS) % MARKS_REGIONS];
}

static inline uint64_t marks_byte(uint64_t address)
{
    return address % (UINT64_C(1) << MARKS_REGION_BITS) / 64;
}

static inline uint8_t marks_bit(uint64_t address)
{
    return (uint8_t)(1 << address / 8 % 8);
}

static inline bool marks_have(uint64_t address)
{
    _Atomic uint8_t *bits = atomic_load_explicit(marks_region(address), memory_order_relaxed);
    uint8_t byte = bits ? atomic_load_explicit(&bits[marks_byte(address)], memory_order_relaxed) : 0;
    return __builtin_expect(byte, 0) && byte & marks_bit(address);
}

// Fails for lack of address space.
bool marks_add(uint64_t address);
void marks_remove(uint64_t address);
