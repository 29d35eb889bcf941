// Derives unwinding rules from machine code, where there is no call frame information (CFI). BLAS and JIT
// kernels have none, and use the frame pointer for data.
#pragma once
#include "native/unwind/rule.h"

struct code_reader {
    // Returns how many bytes it could give.
    size_t (*read)(const struct code_reader *reader, uint64_t address, void *out, size_t size);
};

// Follows the code from `address` to a return, keeping track of the stack pointer and the
// callee-saved registers. The stack itself is never searched: it is full of stale return addresses.
bool unwind_rule_from_code(const struct code_reader *reader, uint64_t address, struct unwind_rule *out);

// The target of a conditional jump out of the function at [start, end), which is where the compiler has put
// its `.cold` part; 0 if there is none.
uint64_t unwind_find_cold_part(const struct code_reader *reader, uint64_t start, uint64_t end);
