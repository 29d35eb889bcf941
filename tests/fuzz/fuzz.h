// What the fuzzers share: their entry point, and taking an input apart.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/error.h"
#include "common/base/numbers.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct input {
    const uint8_t *at;
    size_t left;
};

// Past the end there are zeros.
static inline void take_bytes(struct input *in, void *out, size_t size)
{
    size_t some = MIN(size, in->left);
    memset(out, 0, size);
    if (some)
        memcpy(out, in->at, some);
    in->at += some;
    in->left -= some;
}

static inline size_t take_below(struct input *in, size_t limit)
{
    uint16_t number = 0;
    take_bytes(in, &number, limit > 256 ? 2 : 1);
    return number % limit;
}

// Mostly small, since ids are.
static inline int64_t take_number(struct input *in)
{
    static const int64_t edges[] = {-1, INT32_MAX, UINT32_MAX, INT64_MAX, INT64_MIN, (INT64_C(1) << 56) - 1};
    size_t choice = take_below(in, 32);
    int64_t number = 0;
    if (choice < COUNT_OF(edges))
        return edges[choice];
    take_bytes(in, &number, choice < 8 ? 8 : choice < 12 ? 4 : 1);
    return choice < 20 ? number : number % 4;
}

// The caller frees it.
static inline char *take_text(struct input *in)
{
    size_t length = take_below(in, 40);
    char *text = alloc_zeroed(length + 1, 1);
    take_bytes(in, text, length);
    return text;
}

static inline void require(bool succeeded, const struct error *err)
{
    if (!succeeded) {
        fprintf(stderr, "%s\n", err->message);
        abort();
    }
}

// In the current folder, which is the fuzzer's own.
static inline const char *own_file(const char *name)
{
    static char path[64];
    snprintf(path, sizeof path, "fuzzed-%s.plait", name);
    return path;
}
