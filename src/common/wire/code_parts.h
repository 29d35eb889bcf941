// The parts that follow the line table in the record of a dynamic code object (WIRE_CODE): its class, its
// source text or a file that may hold that, and what the recorder needs to check that text. They are copied
// when the code is first seen, since the program may drop them or end at any time. SIGNAL-SAFE.
#pragma once
#include "common/cpython/dynamic_code.h"

enum code_part_kind {
    CODE_PART_CLASS_NAME,
    CODE_PART_CLASS_MODULE,
    CODE_PART_MODULE_FILE,
    CODE_PART_LINE, // one for each line from linecache
    // A long text is sent whole once, with a uint64_t as its key. Further code objects from it have the key,
    // and only an excerpt: some lines from their own first one.
    CODE_PART_KEY_OF_WHOLE,
    CODE_PART_KEY_OF_EXCERPT,
    CODE_PART_NAME,   // a variable or an attribute that the code uses
    CODE_PART_STRING, // a constant
    CODE_PART_NUMBER, // a constant's absolute value, as a double
    CODE_PART_BYTECODE,
};

enum { CODE_PART_LONGEST_BYTECODE = 16 << 10 }; // in bytes; the rest is left out

// Followed by `size` bytes. Parts are not aligned.
struct code_part {
    uint32_t size;
    uint8_t kind;
    uint8_t width;   // bytes a character
    uint16_t opcode; // with the bytecode: that of the instruction which loads a small integer, or 0
};

struct code_parts {
    struct cpython_code code;
    struct cpython_dynamic_code found;
    uint64_t text_key; // 0 unless the text is long
    bool is_excerpt;   // the caller sets this if it has sent a text with that key
};

void code_parts_find(const struct cpython_objects *objects, const struct cpython_code *code,
                     const struct cpython_code_contents *contents, struct code_parts *out);
// In bytes. It is 0 for ordinary code.
size_t code_parts_measure(const struct cpython_objects *objects, struct code_parts *parts);
// Fails if the objects have changed since they were measured.
bool code_parts_write(const struct cpython_objects *objects, const struct code_parts *parts, void *out,
                      size_t size);
