// Reads CPython's code objects, and the strings that they refer to, without calling the interpreter.
// SIGNAL-SAFE.
#pragma once
#include "common/cpython/runtime.h"

struct cpython_code {
    uint64_t address;
    uint64_t frame;                  // the address of the frame in which it was found, or 0
    uint64_t name, file, line_table; // addresses of objects
    uint64_t bytecode_copies;        // co_tlbc: a free-threaded build has a copy for each thread
    int64_t bytecode_size;           // in bytes; from 3.11
    int32_t first_line;
    int32_t first_traceable; // bytes into the bytecode: a frame before that is still being set up
    uint32_t version;        // from 3.12
    uint32_t frame_slots;    // words for a frame's locals and value stack; from 3.11
};

// The contents of a str or a bytes object.
struct cpython_contents {
    uint64_t address, length;
    uint32_t width; // bytes a character
};

struct cpython_code_contents {
    struct cpython_contents name, file, line_table;
};

// Fails unless a code object is at `address`.
bool cpython_read_code(const struct cpython_runtime *runtime, struct cpython_memory *memory, uint64_t address,
                       struct cpython_code *out);

// Assumes that `object` is a str, which in Python 2 holds bytes. `trust` tells `memory` whether another
// thread could free the object meanwhile.
bool cpython_locate_text(const struct cpython_offsets *at, struct cpython_memory *memory,
                         enum cpython_trust trust, uint64_t object, struct cpython_contents *out);

bool cpython_locate_contents(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                             enum cpython_trust trust, const struct cpython_code *code,
                             struct cpython_code_contents *out);

// From Python 3.6. The length is 0 if it cannot be read.
struct cpython_contents cpython_locate_bytecode(const struct cpython_runtime *runtime,
                                                struct cpython_memory *memory, enum cpython_trust trust,
                                                const struct cpython_code *code);

// A hash that tells this code object from any other that has had its address. 0 if it cannot be read. `trust`
// is for the objects that it refers to.
uint64_t cpython_code_identity(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                               enum cpython_trust trust, const struct cpython_code *code);
// For code without a version. Adds to its identity the names, constants and instructions, in which alone the
// next code object at the same address may differ. That takes some microseconds.
uint64_t cpython_refine_identity(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                                 const struct cpython_code *code, uint64_t identity);
