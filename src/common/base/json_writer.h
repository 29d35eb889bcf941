// Writes JSON as a stream. It keeps track of the nesting, and puts in the commas and closing brackets.
//
//     struct json json = {.out = &text};
//     json_begin_object(&json);
//     json_integer(json_key(&json, "pid"), 42);
//     json_end(&json);
//
// It never reads what it has written, so the buffer may be emptied between any two calls.
#pragma once
#include <stdint.h>

#include "common/base/buffer.h"

enum { JSON_DEEPEST = 24 };

// All zeros at first, but for `out` and perhaps `has_spaced_arrays`.
struct json {
    buffer *out;
    bool has_spaced_arrays; // [1, 2] rather than [1,2], which is the default since arrays can be very long
    size_t depth;
    char closers[JSON_DEEPEST]; // the bracket that will end each open object or array
    bool needs_comma;
    const char *line_break; // to go before the next key or element; or NULL
};

// Goes on where an earlier writer stopped, after a value. `open` has the brackets that it left open, such as
// "{[".
struct json json_resume(buffer *out, const char *open);

void json_begin_object(struct json *json);
void json_begin_array(struct json *json);
// Ends the innermost object or array.
void json_end(struct json *json);
// Begins a member of an object. Returns `json`, for the call that writes the value.
struct json *json_key(struct json *json, const char *name);
// Puts the next key or element on a new line, indented by at most two spaces.
void json_new_line(struct json *json, int indent);

// Bytes that are not UTF-8 become \xNN.
void json_string(struct json *json, const char *text);
void json_integer(struct json *json, int64_t number);
void json_unsigned(struct json *json, uint64_t number);
void json_double(struct json *json, double number);
void json_bool(struct json *json, bool value);
void json_null(struct json *json);
// Returns the buffer, to which the caller appends exactly one value that is JSON already.
buffer *json_raw(struct json *json);
