#include "output/export/protobuf.h"

#include <endian.h>

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

enum { VARINT = 0, EIGHT_BYTES = 1, WITH_LENGTH = 2, TYPE_BITS = 3 }; // wire types, in a tag's lowest bits
enum { MORE = 0x80 };                                                 // in each byte of a varint but its last

void protobuf_add_varint(buffer *out, uint64_t value)
{
    unsigned char bytes[10];
    size_t size = 0;
    for (; value >= MORE; value >>= 7)
        bytes[size++] = (unsigned char)(value | MORE);
    bytes[size++] = (unsigned char)value;
    buffer_add(out, bytes, size);
}

void protobuf_add_number(buffer *out, unsigned field, uint64_t value)
{
    protobuf_add_varint(out, field << TYPE_BITS | VARINT);
    protobuf_add_varint(out, value);
}

void protobuf_add_double(buffer *out, unsigned field, double value)
{
    protobuf_add_varint(out, field << TYPE_BITS | EIGHT_BYTES);
    buffer_add(out, &(uint64_t){htole64(double_to_bits(value))}, sizeof value);
}

void protobuf_add_text(buffer *out, unsigned field, const char *text)
{
    SCOPED(drop_vec) buffer valid = {0};
    text_add_valid(&valid, text);
    protobuf_move_into(out, field, &valid);
}

void protobuf_move_into(buffer *out, unsigned field, buffer *part)
{
    protobuf_add_varint(out, field << TYPE_BITS | WITH_LENGTH);
    protobuf_add_varint(out, part->count);
    if (part->count)
        buffer_add(out, part->at, part->count);
    part->count = 0;
}
