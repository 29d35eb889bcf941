// Decodes NVTX's structured payloads by their schemas. Both come from the program, and may be malformed. A
// schema is a wire_schema followed by a wire_entry for each member, which mirror NVTX's own structs.
//
// A structure becomes a JSON object and an array a list. A structure of one member is that member,
// and a length that only serves an array is left out. What lies behind a pointer is null.
#pragma once

#include "common/base/buffer.h"
#include "common/base/json_writer.h"
#include "common/wire/ranges.h"
#include "record/ranges/definitions.h"
#include "record/ranges/label_table.h"

struct payload_number {
    enum payload_type type;
    int64_t bits;
    size_t size;                    // in bytes, as the program gave it
    const struct wire_entry *entry; // the innermost that holds it; NULL for a bare number
    const char *name;               // of the outermost; "" in a structure of one member
};

struct payload_decoder {
    // These have the schemas and the strings that the program has registered.
    const struct definitions *definitions;
    const struct label_table *labels;
    uint64_t domain;
    buffer json;
    struct json writer;                 // appends to `json`
    buffer message;                     // the text of an entry flagged as the event's message
    VEC(struct payload_number) numbers; // all that were decoded, except those in arrays
    size_t steps;                       // bounds the work that a malformed schema can cause
};

// Appends one value, and returns how many bytes it took.
size_t payload_decode(struct payload_decoder *decoder, uint64_t schema, const unsigned char *bytes,
                      size_t size);
// The same for `count` parts, each a wire_part (schema and size) and its bytes, which become a list if there
// are several.
void payload_decode_parts(struct payload_decoder *decoder, uint64_t count, const unsigned char *bytes,
                          size_t size);
// For two wire_parts: a text, which becomes the message, and a text or numbers, which are a list unless there
// is one.
void payload_decode_key_and_values(struct payload_decoder *decoder, const unsigned char *bytes, size_t size);
void payload_decoder_fini(struct payload_decoder *decoder);
