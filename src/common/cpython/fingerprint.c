#include "common/cpython/fingerprint.h"

static inline uint64_t word_at(uint64_t address)
{
    return cpython_word_in((const unsigned char *)address, 0);
}

static inline uint64_t int_at(uint64_t address)
{
    return (uint32_t)cpython_int_in((const unsigned char *)address, 0);
}

// XORs the halves of the 128-bit product, so that every bit reaches every other.
static inline uint64_t mix(uint64_t state, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// The last eight bytes of an ASCII string. For a shorter string this includes part of its header, and for one
// that is not ASCII it is some earlier bytes. Either is good enough for a hash.
static inline uint64_t end_of_text(const struct cpython_offsets *at, uint64_t text)
{
    if (!(int_at(text + at->text_state) & at->text_compact_mask))
        return text;
    uint64_t length = word_at(text + at->text_length);
    return word_at(text + at->text_ascii_data + length - sizeof(uint64_t));
}

// A hash that tells a code object from an earlier one at the same address.
static inline uint64_t stamp_of(const struct cpython_offsets *at, uint64_t code)
{
    uint64_t version = at->code_version ? int_at(code + at->code_version) : 0;
    if (version)
        return code ^ version << 32;
    uint64_t name = word_at(code + at->code_name);
    uint64_t table = word_at(code + at->code_line_table);
    uint64_t file = word_at(code + at->code_file);
    uint64_t name_hash = word_at(name + at->text_length + sizeof(uint64_t)); // names are interned
    uint64_t table_size = word_at(table + at->object_size);
    uint64_t table_end = word_at(table + at->bytes_data + table_size - sizeof(uint64_t));
    return mix(code + name_hash + (int_at(code + at->code_first_line) << 40), table_end) +
           mix(file, end_of_text(at, file));
}

uint64_t cpython_fingerprint(const struct cpython_runtime *runtime, uint64_t thread_state, size_t most)
{
    const struct cpython_offsets *at = &runtime->offsets;
    uint64_t frame = word_at(thread_state + at->thread_frame), hash = 0, last_code = 0, stamp = 0;
    if (frame && at->cframe_previous)
        frame = word_at(frame + at->cframe_frame);
    for (; frame && most; frame = word_at(frame + at->frame_previous), most--) {
        const unsigned char *bytes = (const unsigned char *)frame;
        uint64_t code = word_at(frame + at->frame_code) & ~(uint64_t)CPYTHON_TAG_BITS;
        if (!code || (at->frame_owner && bytes[at->frame_owner] >= CPYTHON_OWNER_SHIM)) {
            hash = mix(hash, 1);
            continue;
        }
        if (code != last_code) {
            last_code = code;
            stamp = stamp_of(at, code);
        }
        bool is_entry = at->frame_is_entry && bytes[at->frame_is_entry];
        uint64_t place = int_at(frame + at->frame_instruction) << 1 | is_entry;
        hash = mix(hash, stamp + place * UINT64_C(0xd6e8feb86659fd93));
    }
    return hash;
}
