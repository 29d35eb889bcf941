// The writable data of a library as 64-bit words, with its pointers to itself filled in as the loader would.
#pragma once
#include "common/base/vec.h"
#include "native/symbols/image.h"

struct data_words {
    const struct image *image;
    uint64_t start; // the address of the first
    VEC(uint64_t) words;
};

// `image` is the library's ELF file, and must outlive `data`.
void data_words_init(struct data_words *data, const struct image *image);
// The word at an address, if it and the next `count` - 1 are data; else NULL.
const uint64_t *data_words_at(const struct data_words *data, uint64_t address, size_t count);
void data_words_fini(struct data_words *data);
