// Single JSON values as text. For objects and arrays, see json_writer.h.
#pragma once

#include "common/base/buffer.h"

// Bytes that are not UTF-8 become \xNN.
void json_add_string(buffer *out, const char *text);
// The shortest form that reads back the same. JSON has no NaN or infinity, so those are strings.
void json_add_double(buffer *out, double value);
