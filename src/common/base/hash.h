// 64-bit hashing for tables and identities; not cryptographic. SIGNAL-SAFE.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t bits)
{
    uint64_t mixed = bits * UINT64_C(0x9e3779b97f4a7c15) + 1;
    mixed ^= mixed >> 32;
    mixed *= UINT64_C(0xd6e8feb86659fd93);
    return mixed ^ mixed >> 29;
}

// The state need not be a hash yet: a small one is spread out first, or (1, 2) would equal (2, 1).
static inline uint64_t hash_word(uint64_t state, uint64_t word)
{
    return hash_mix(state * UINT64_C(0xa0761d6478bd642f) ^ word);
}

static inline uint64_t hash_bytes(uint64_t state, const void *bytes, size_t size)
{
    const unsigned char *next = bytes;
    uint64_t word;
    state = hash_word(state, size);
    for (; size >= sizeof word; next += sizeof word, size -= sizeof word) {
        memcpy(&word, next, sizeof word);
        state = hash_mix(state ^ word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *next++;
    return hash_mix(state ^ word);
}
