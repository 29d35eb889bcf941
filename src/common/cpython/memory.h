// The interface by which this folder reads an interpreter's memory. Any address may be invalid. SIGNAL-SAFE.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// What the caller knows about the memory at an address. `read` picks the cheapest safe way to copy it from
// that.
enum cpython_trust {
    CPYTHON_SHARED, // another thread may free it at any moment
    CPYTHON_OWN,    // it may be invalid, but if it is valid the interrupted thread keeps it alive
    CPYTHON_LIVE,   // it was read before, and a live object still refers to it
};

struct cpython_memory {
    bool (*read)(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address, void *out,
                 size_t size);
};

// 0 if it cannot be read.
static inline uint64_t cpython_read_word(struct cpython_memory *memory, enum cpython_trust trust,
                                         uint64_t address)
{
    uint64_t word;
    return memory->read(memory, trust, address, &word, sizeof word) ? word : 0;
}

// 0 if it cannot be read.
static inline uint32_t cpython_read_int(struct cpython_memory *memory, enum cpython_trust trust,
                                        uint64_t address)
{
    uint32_t value;
    return memory->read(memory, trust, address, &value, sizeof value) ? value : 0;
}

// Fields of a structure that has been copied.
static inline uint64_t cpython_word_in(const unsigned char *copy, uint32_t offset)
{
    uint64_t word;
    memcpy(&word, copy + offset, sizeof word);
    return word;
}

static inline int32_t cpython_int_in(const unsigned char *copy, uint32_t offset)
{
    int32_t value;
    memcpy(&value, copy + offset, sizeof value);
    return value;
}
