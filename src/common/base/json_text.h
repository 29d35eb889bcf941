// The pieces of JSON.
#pragma once

#include "common/base/buffer.h"

// Begins a member, with a comma unless it is its object's first. Returns `out`.
buffer *json_member(buffer *out, const char *name);
// The same for an element of an array.
buffer *json_element(buffer *out);
// Bytes that are not UTF-8 become \xNN.
void json_add_string(buffer *out, const char *text);
// The shortest form that reads back the same. JSON has no NaN or infinity, so those are strings.
void json_add_double(buffer *out, double value);
