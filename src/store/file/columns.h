// Packs rows of integers column by column, which is what makes an event take a few bytes.
//
// A column is its greatest common divisor, then each value over that, all as zigzag varints. A
// divisor of 0 is followed by the one value that every row has. The first column holds differences
// from the row before. One zstd frame with a checksum holds them all.
#pragma once
#include "common/base/buffer.h"
#include "common/base/cleanup.h"

enum { COLUMNS_MOST_ROWS = 65536 };
// A result that is still being recorded lists at most this many NVTX ranges, and waits, that have not ended.
enum { MOST_OPEN_RANGES = 4096, MOST_OPEN_WAITS = COLUMNS_MOST_ROWS };

// Replaces the contents of `out`. `rows` is `count` rows of `width` values.
void columns_pack(const int64_t *rows, size_t count, size_t width, buffer *out);
// Fails on any bytes that columns_pack did not make with this count and width.
MUST_USE bool columns_unpack(const void *packed, size_t size, size_t count, size_t width, int64_t *rows);
// The same, and sets the `width` entries of `maxima` to each column's largest value, taken as unsigned.
MUST_USE bool columns_unpack_with_maxima(const void *packed, size_t size, size_t count, size_t width,
                                         int64_t *rows, uint64_t *maxima);

// Plain zstd, for source text. Both replace the contents of `out`.
void store_compress(const void *bytes, size_t size, buffer *out);
MUST_USE bool store_decompress(const void *packed, size_t size, size_t limit, buffer *out);
