#include "store/file/columns.h"

#include <zstd.h>

#include "common/base/alloc.h"
#include "common/base/numbers.h"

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

// Returns what follows it, or NULL. It reads no further than the NUL that ends the bytes.
static inline const uint8_t *take_varint(const uint8_t *at, const uint8_t *end, uint64_t *value)
{
    uint64_t bits = *at++;
    if (bits >= 0x80) {
        bits &= 0x7f;
        for (int shift = 7; at[-1] >= 0x80; shift += 7) {
            if (shift >= 64)
                return NULL;
            bits |= (uint64_t)(*at++ & 0x7f) << shift;
        }
    }
    *value = bits >> 1 ^ -(bits & 1);
    return at <= end ? at : NULL;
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

// Sets `varies` to non-zero for each column that is not constant. With millions of ranges most columns are
// constant and need no other work, so this is the hot loop: it compares two columns at a time.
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
        if (constant) {
            next = put_varint(next, 0);
            next = put_varint(next, rows[column]);
        } else {
            struct column_values values = {count ? rows + column : NULL, count, width,
                                           column ? 0 : UINT64_MAX};
            next = put_column(next, values);
        }
        plain.count = (size_t)(next - plain.at);
    }
    compress_at(1, plain.at, plain.count, out);
}

// Returns what follows `count` varints, or NULL. Each ends in a byte whose top bit is clear, and the first
// loop counts such bytes eight at a time.
static const uint8_t *skip_varints(const uint8_t *at, const uint8_t *end, size_t count)
{
    for (uint64_t word; count > sizeof word && end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        count -= (~word >> 7 & 0x0101010101010101) * 0x0101010101010101 >> 56;
    }
    for (; count && at < end; at++)
        count -= *at < 0x80;
    return count ? NULL : at;
}

struct column_reader {
    const uint8_t *at;
    uint64_t divisor, value; // the last, or that of a constant column
    uint64_t maximum;
};

static inline bool read_column(struct column_reader *reader, const uint8_t *end, bool has_differences,
                               int64_t *out, size_t count, size_t width)
{
    struct column_reader column = *reader;
    for (size_t row = 0; row < count; row++) {
        uint64_t stored;
        column.at = take_varint(column.at, end, &stored);
        if (!column.at)
            return false;
        column.value = stored * column.divisor + (has_differences ? column.value : 0);
        column.maximum = MAX(column.maximum, column.value);
        out[row * width] = (int64_t)column.value;
    }
    *reader = column;
    return true;
}

bool columns_unpack_with_maxima(const void *packed, size_t size, size_t count, size_t width, int64_t *rows,
                                uint64_t *maxima)
{
    SCOPED(drop_vec) buffer plain = {0};
    if (!store_decompress(packed, size, (count + 1) * width * LONGEST_VARINT, &plain))
        return false;
    const uint8_t *at = (const uint8_t *)plain.at, *end = at + plain.count;
    SCOPED(drop_memory) struct column_reader *columns = alloc_zeroed(width, sizeof *columns);
    for (struct column_reader *column = columns; column < columns + width; column++) {
        at = take_varint(at, end, &column->divisor);
        if (!at)
            return false;
        column->at = at;
        bool is_constant = column->divisor == 0;
        at = is_constant ? take_varint(at, end, &column->value) : skip_varints(at, end, count);
        if (!at)
            return false;
        column->maximum = column->value;
    }
    // So many rows at a time that they stay in the cache from one column to the next.
    enum { BLOCK = 128 };
    SCOPED(drop_memory) int64_t *constants = alloc_resize(NULL, BLOCK * width, sizeof *constants);
    for (size_t column = 0; column < width; column++)
        for (size_t row = 0; row < BLOCK; row++)
            constants[row * width + column] = (int64_t)columns[column].value;
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t step = MIN(count - first, BLOCK);
        memcpy(rows + first * width, constants, step * width * sizeof *rows);
        for (size_t column = 0; column < width; column++)
            if (columns[column].divisor &&
                !read_column(&columns[column], end, column == 0, rows + first * width + column, step, width))
                return false;
    }
    for (size_t column = 0; maxima && column < width; column++)
        maxima[column] = columns[column].maximum;
    return at == end;
}

bool columns_unpack(const void *packed, size_t size, size_t count, size_t width, int64_t *rows)
{
    return columns_unpack_with_maxima(packed, size, count, width, rows, NULL);
}
