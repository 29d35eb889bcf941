#include "common/cpython/text_hash.h"

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static void sip_rounds(uint64_t state[4], int rounds)
{
    for (; rounds > 0; rounds--) {
        state[0] += state[1];
        state[2] += state[3];
        state[1] = rotate(state[1], 13) ^ state[0];
        state[3] = rotate(state[3], 16) ^ state[2];
        state[0] = rotate(state[0], 32) + state[3];
        state[2] += state[1];
        state[1] = rotate(state[1], 17) ^ state[2];
        state[3] = rotate(state[3], 21) ^ state[0];
        state[2] = rotate(state[2], 32);
    }
}

// SipHash-2-4 (Aumasson and Bernstein), and from 3.11 SipHash-1-3.
uint64_t cpython_hash_of_text(const struct cpython_objects *objects, const char *text, size_t length)
{
    uint64_t key[2];
    if (!cpython_copy(objects, objects->runtime->symbols.address[CPYTHON_HASH_SECRET], key, sizeof key))
        return 0;
    uint64_t state[4] = {key[0] ^ UINT64_C(0x736f6d6570736575), key[1] ^ UINT64_C(0x646f72616e646f6d),
                         key[0] ^ UINT64_C(0x6c7967656e657261), key[1] ^ UINT64_C(0x7465646279746573)};
    int rounds = cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_SIPHASH_1_3) ? 1 : 2;
    for (size_t at = 0; at <= length; at += sizeof(uint64_t)) {
        bool is_last = length - at < sizeof(uint64_t);
        uint64_t word = is_last ? (uint64_t)length << 56 : 0;
        memcpy(&word, text + at, is_last ? length - at : sizeof word);
        state[3] ^= word;
        sip_rounds(state, rounds);
        state[0] ^= word;
    }
    state[2] ^= 0xff;
    sip_rounds(state, rounds + 2);
    return state[0] ^ state[1] ^ state[2] ^ state[3];
}
