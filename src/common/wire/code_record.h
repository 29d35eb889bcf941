// Makes the record (WIRE_CODE) by which a Python code object's name, file and line table reach the recorder,
// the plait process that writes the result. Samples refer to the code by `identity`, a hash. SIGNAL-SAFE.
#pragma once
#include "common/base/hash.h"
#include "common/cpython/frames.h"
#include "common/wire/code_parts.h"
#include "common/wire/records.h"

struct code_record {
    struct wire_code header;
    struct cpython_code_contents contents;
    struct code_parts parts;
    size_t parts_size;
};

// Returns the record's size, or 0 if the code object cannot be read. `was_sent` says whether the caller has
// sent a record with this `parts.text_key`. It may be NULL.
size_t code_record_measure(const struct cpython_walk *walk, const struct cpython_code *code,
                           uint64_t identity, bool (*was_sent)(uint64_t text_key), struct code_record *out);
// Writes the measured record to `out`. If that fails, the record is one that the recorder ignores.
bool code_record_write(const struct cpython_walk *walk, struct code_record *record, void *out);

// Up to Python 3.11 two code objects that have one address in turn can have one identity too. That matters if
// they have texts, so those take the dearer cpython_refine_identity. The sender learns from the first record
// that a code object is of this kind, and remembers that by a key.
static inline uint64_t code_record_refinement_key(uint64_t identity)
{
    return hash_word(identity, 1) | 1;
}

// Refines the identity in a measured record if its code is of that kind, and returns whether it is.
bool code_record_refine(const struct cpython_walk *walk, struct code_record *record);
