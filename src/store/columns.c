#include "store/columns.h"

#include <zstd.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { LONGEST_VARINT = 10 };

static void compress_at(int level, const void *bytes, size_t size, buffer *out)
{
    vec_reserve(out, ZSTD_compressBound(size));
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        abort();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
    out->count = ZSTD_compress2(context, out->at, out->capacity, bytes, size);
    ZSTD_freeCCtx(context);
    if (ZSTD_isError(out->count)) // given room for the worst case, only for lack of memory
        abort();
}

// The source text of the libraries is most of a short run's file, and is compressed only once.
void store_compress(const void *bytes, size_t size, buffer *out)
{
    compress_at(6, bytes, size, out);
}

bool store_decompress(const void *packed, size_t size, size_t limit, buffer *out)
{
    unsigned long long expected = size ? ZSTD_getFrameContentSize(packed, size) : ZSTD_CONTENTSIZE_ERROR;
    if (expected > limit)
        return false;
    vec_reserve(out, expected + 1);
    out->count = expected;
    out->at[expected] = '\0';
    return ZSTD_decompress(out->at, expected, packed, size) == expected;
}

struct column_values {
    const int64_t *at;
    size_t count, width;
    uint64_t differences; // all ones for a column of differences, else 0
};

// `previous` is 0 for the first row, and is kept up to date.
static inline int64_t next_value(struct column_values column, size_t row, uint64_t *previous)
{
    uint64_t stored = (uint64_t)column.at[row * column.width], value = stored - *previous;
    *previous = stored & column.differences;
    return (int64_t)value;
}

static int64_t common_divisor(struct column_values column)
{
    uint64_t divisor = 0, previous = 0;
    for (size_t row = 0; row < column.count && divisor != 1; row++) {
        int64_t value = next_value(column, row, &previous);
        for (uint64_t other = value < 0 ? -(uint64_t)value : (uint64_t)value; other;) {
            uint64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
    }
    return divisor && divisor <= INT64_MAX ? (int64_t)divisor : 1;
}

static inline char *put_varint(char *out, int64_t value)
{
    uint64_t bits = (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    for (; bits >= 0x80; bits >>= 7)
        *out++ = (char)(bits | 0x80);
    *out++ = (char)bits;
    return out;
}

static bool take_varint(const buffer *bytes, size_t *at, uint64_t *value)
{
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && *at < bytes->count; shift += 7) {
        unsigned char byte = (unsigned char)bytes->at[(*at)++];
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = bits >> 1 ^ -(bits & 1);
            return true;
        }
    }
    return false;
}

static char *put_column(char *out, struct column_values column)
{
    int64_t divisor = common_divisor(column);
    uint64_t previous = 0;
    out = put_varint(out, divisor);
    for (size_t row = 0; row < column.count && divisor == 1; row++)
        out = put_varint(out, next_value(column, row, &previous));
    for (size_t row = 0; row < column.count && divisor != 1; row++)
        out = put_varint(out, next_value(column, row, &previous) / divisor);
    return out;
}

// Most columns of a flood of ranges are constant, and this is all the time that those take.
static void find_varying(const int64_t *rows, size_t count, size_t width, int64_t *varies)
{
    enum { ROWS_IN_CACHE = 128 };
    typedef int64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    for (size_t first = 0; first < count && width > 1; first += ROWS_IN_CACHE) {
        const int64_t *end = rows + MIN(first + ROWS_IN_CACHE, count) * width;
        for (size_t next = 0; next < width; next += 2) {
            size_t column = MIN(next, width - 2);
            pair differences = *(pair *)(varies + column), usual = *(const pair *)(rows + column);
            if (differences[0] && differences[1])
                continue;
#pragma GCC unroll 4
            for (const int64_t *row = rows + first * width; row < end; row += width)
                differences |= *(const pair *)(row + column) ^ usual;
            *(pair *)(varies + column) = differences;
        }
    }
}

void columns_pack(const int64_t *rows, size_t count, size_t width, buffer *out)
{
    SCOPED(drop_memory) int64_t *varies = alloc_zeroed(width, sizeof *varies);
    SCOPED(drop_vec) buffer plain = {0};
    find_varying(rows, count, width, varies);
    for (size_t column = 0; column < width; column++) {
        bool constant = column > 0 && count > 0 && !varies[column];
        vec_reserve(&plain, plain.count + (constant ? 2 : count + 1) * LONGEST_VARINT);
        char *next = plain.at + plain.count;
        next = constant ? put_varint(put_varint(next, 0), rows[column])
                        : put_column(next, (struct column_values){count ? rows + column : NULL, count, width,
                                                                  column ? 0 : UINT64_MAX});
        plain.count = (size_t)(next - plain.at);
    }
    compress_at(1, plain.at, plain.count, out);
}

bool columns_unpack(const void *packed, size_t size, size_t count, size_t width, int64_t *rows)
{
    SCOPED(drop_vec) buffer plain = {0};
    if (!store_decompress(packed, size, (count + 1) * width * LONGEST_VARINT, &plain))
        return false;
    size_t at = 0;
    for (size_t column = 0; column < width; column++) {
        uint64_t divisor, value = 0, before = 0;
        if (!take_varint(&plain, &at, &divisor) || (!divisor && !take_varint(&plain, &at, &value)))
            return false;
        for (size_t row = 0; row < count && !divisor; row++)
            rows[row * width + column] = (int64_t)value;
        for (size_t row = 0; row < count && divisor; row++) {
            if (!take_varint(&plain, &at, &value))
                return false;
            value = value * divisor + before;
            rows[row * width + column] = (int64_t)value;
            before = column == 0 ? value : 0;
        }
    }
    return at == plain.count;
}
