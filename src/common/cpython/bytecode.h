// Reads bytecode as the compiler made it, whatever the interpreter has specialised since, and tells which of
// Python's operators an instruction stands for. From Python 3.6. SIGNAL-SAFE.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CPYTHON_CODE_UNIT = 2 }; // bytes: an opcode and its argument

struct cpython_opcodes;

struct cpython_instruction {
    uint8_t opcode, argument; // the opcode is the generic one
    size_t size;              // in bytes, with the inline cache that follows it
    const char *symbol;       // of its operator, such as "+=" or "<"; NULL for any other instruction
    bool is_unary;
    // It is one of those that `not` and `or` are compiled to. Up to Python 3.10 little else is.
    bool inverts;
    bool calls_exit; // of a `with` statement, after an exception. An instruction that inverts follows
};

// NULL for a version that has no row in opcodes.inc.
const struct cpython_opcodes *cpython_opcodes_find(uint32_t minor);

// Fails if a monitoring tool or the JIT has put an opcode of its own in the instruction's place, which leaves
// its size unknown.
bool cpython_decode_instruction(const struct cpython_opcodes *opcodes, const uint8_t unit[CPYTHON_CODE_UNIT],
                                struct cpython_instruction *out);
