// Finds a variable that has no symbol, from the machine code of a small function that reads it.
// SIGNAL-SAFE.
#pragma once
#include "common/cpython/memory.h"

// The address of the last word that the function loads before it returns, calls or jumps: for
// `return variable;` and `other(variable);` that is the variable's. 0 if the function does anything else.
uint64_t cpython_accessed_variable(struct cpython_memory *memory, uint64_t function);

// The same for a given architecture, whichever this machine is.
uint64_t cpython_accessed_on_x86_64(struct cpython_memory *memory, uint64_t function);
uint64_t cpython_accessed_on_aarch64(struct cpython_memory *memory, uint64_t function);
