// Writes the wire format of Protocol Buffers, field by field.
#pragma once
#include <stdint.h>

#include "common/base/buffer.h"

// Adds a bare varint with no tag, as an element of a packed list is written.
void protobuf_add_varint(buffer *out, uint64_t value);
void protobuf_add_number(buffer *out, unsigned field, uint64_t value);
void protobuf_add_double(buffer *out, unsigned field, double value);
// Bytes that are not UTF-8 become \xNN.
void protobuf_add_text(buffer *out, unsigned field, const char *text);
// Adds `part`, an encoded message or packed list, as a field. Empties `part`, so that it can be reused.
void protobuf_move_into(buffer *out, unsigned field, buffer *part);
