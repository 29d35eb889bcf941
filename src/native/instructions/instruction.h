// What one machine instruction computes, and where it leads.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INSTRUCTION_LONGEST = 15 };

struct instruction {
    size_t size;
    bool is_vector;                                 // it works on, or moves, several values at once
    bool is_scalar_float;                           // it works on, or moves, one floating-point value
    bool computes;                                  // for either: it is no mere move, conversion or shuffle
    enum { GOES_ON, BRANCHES, JUMPS, LEAVES } flow; // LEAVES is a return, a trap or an indirect jump
    int64_t distance;                               // from its start to the target of a branch or a jump
};

// Fails for bytes that are no instruction.
bool instruction_decode(const uint8_t *code, size_t size, struct instruction *out);

// A call or a jump with a fixed target that may be in another function.
struct far_branch {
    size_t place;   // from the start of the code
    int64_t target; // the same
    bool is_call;
    bool is_doubtful; // its target is so close that other bytes could well have pointed there
};

// Finds the next one from `*offset` on, and moves the offset past it. To be quick this decodes nothing else,
// so on x86-64 it also takes some bytes of other instructions for branches.
bool instruction_find_far_branch(const uint8_t *code, size_t size, size_t *offset, struct far_branch *out);
