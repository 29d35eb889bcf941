#include "store/columns.h"

#include <zstd.h>

enum { LONGEST_VARINT = 10 };

void store_compress(const void *bytes, size_t size, buffer *out)
{
    vec_reserve(out, ZSTD_compressBound(size));
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        abort();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    out->count = ZSTD_compress2(context, out->at, out->capacity, bytes, size);
    ZSTD_freeCCtx(context);
    if (ZSTD_isError(out->count)) // given room for the worst case, only for lack of memory
        abort();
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

static int64_t stored_value(const int64_t *rows, size_t row, size_t width, size_t column)
{
    uint64_t before = column == 0 && row > 0 ? (uint64_t)rows[(row - 1) * width] : 0;
    return (int64_t)((uint64_t)rows[row * width + column] - before);
}

static int64_t common_divisor(const int64_t *rows, size_t count, size_t width, size_t column)
{
    uint64_t divisor = 0;
    for (size_t row = 0; row < count && divisor != 1; row++) {
        int64_t value = stored_value(rows, row, width, column);
        for (uint64_t other = value < 0 ? -(uint64_t)value : (uint64_t)value; other;) {
            uint64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
    }
    return divisor && divisor <= INT64_MAX ? (int64_t)divisor : 1;
}

static void put_varint(buffer *out, int64_t value)
{
    uint64_t bits = (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    for (; bits >= 0x80; bits >>= 7)
        vec_push(out, (char)(bits | 0x80));
    vec_push(out, (char)bits);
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

void columns_pack(const int64_t *rows, size_t count, size_t width, buffer *out)
{
    SCOPED(drop_vec) buffer plain = {0};
    for (size_t column = 0; column < width; column++) {
        int64_t divisor = common_divisor(rows, count, width, column);
        put_varint(&plain, divisor);
        for (size_t row = 0; row < count; row++)
            put_varint(&plain, stored_value(rows, row, width, column) / divisor);
    }
    store_compress(plain.at, plain.count, out);
}

bool columns_unpack(const void *packed, size_t size, size_t count, size_t width, int64_t *rows)
{
    SCOPED(drop_vec) buffer plain = {0};
    if (!store_decompress(packed, size, (count + 1) * width * LONGEST_VARINT, &plain))
        return false;
    size_t at = 0;
    for (size_t column = 0; column < width; column++) {
        uint64_t divisor, value, before = 0;
        if (!take_varint(&plain, &at, &divisor))
            return false;
        for (size_t row = 0; row < count; row++) {
            if (!take_varint(&plain, &at, &value))
                return false;
            value = value * divisor + before;
            rows[row * width + column] = (int64_t)value;
            before = column == 0 ? value : 0;
        }
    }
    return at == plain.count;
}
