// The groups of encodings are those of Arm's Architecture Reference Manual, chapter C4.
#include <string.h>

#include "native/instructions/instruction.h"

static bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
    return (word & mask) == value;
}

static int64_t distance_in(uint32_t word, int lowest, int width)
{
    return (int64_t)((int32_t)(word << (32 - lowest - width)) >> (32 - width)) * 4;
}

static void find_flow(uint32_t word, struct instruction *out)
{
    if (matches(word, 0xfc000000, 0x14000000)) { // B
        out->flow = JUMPS;
        out->distance = distance_in(word, 0, 26);
    } else if (matches(word, 0xff000000, 0x54000000) || matches(word, 0x7c000000, 0x34000000)) {
        out->flow = BRANCHES; // B.cond, CBZ, and with fewer bits TBZ
        out->distance = distance_in(word, 5, matches(word, 0x7e000000, 0x36000000) ? 14 : 19);
    } else if (matches(word, 0xfe200000, 0xd6000000) || matches(word, 0xffe00000, 0xd4200000)) {
        out->flow = LEAVES; // BR, RET and BRK
    }
}

static void classify_load_or_store(uint32_t word, struct instruction *out)
{
    bool is_structure = matches(word, 0xbe000000, 0x0c000000),
         is_single = matches(word, 0x30000000, 0x30000000);
    bool is_whole = is_single ? matches(word, 0xc0800000, 0x00800000) : word >> 30 == 2;
    out->is_vector = is_structure || is_whole;
    out->is_scalar_float = !out->is_vector;
}

bool instruction_decode(const uint8_t *code, size_t size, struct instruction *out)
{
    uint32_t word;
    if (size < sizeof word)
        return false;
    memcpy(&word, code, sizeof word);
    *out = (struct instruction){.size = sizeof word};
    if (matches(word, 0x1e000000, 0x04000000) || matches(word, 0x9e000000, 0x80000000)) { // SVE and SME
        out->is_vector = true;
        out->computes = !(word >> 31);
    } else if (matches(word, 0x5e000000, 0x1e000000)) { // scalar floating point
        out->is_scalar_float = true;
        out->computes = matches(word, 0x01000000, 0x01000000) || // three sources
                        matches(word, 0x00200c00, 0x00200800) || // two
                        matches(word, 0x00203c00, 0x00202000) || // a comparison
                        matches(word, 0x003ffc00, 0x0021c000);   // a square root
    } else if (matches(word, 0x9e000000, 0x0e000000)) {          // Advanced SIMD
        bool is_bitwise = matches(word, 0x0120fc00, 0x00201c00),
             is_constant = matches(word, 0x01f80400, 0x01000400);
        out->is_vector = !is_bitwise && !is_constant; // scalar code copies and clears registers with those
        out->computes = out->is_vector && word & 0x01200000;
    } else if (matches(word, 0x0e000000, 0x0c000000)) {
        classify_load_or_store(word, out);
    } else {
        find_flow(word, out);
    }
    return word >> 16 != 0;
}

bool instruction_find_far_branch(const uint8_t *code, size_t size, size_t *offset, struct far_branch *out)
{
    uint32_t word;
    for (size_t at = *offset; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, code + at, sizeof word);
        if (!matches(word, 0x7c000000, 0x14000000)) // B, or with the top bit BL
            continue;
        *out = (struct far_branch){
            .place = at, .target = (int64_t)at + distance_in(word, 0, 26), .is_call = word >> 31};
        *offset = at + sizeof word;
        return true;
    }
    return false;
}
