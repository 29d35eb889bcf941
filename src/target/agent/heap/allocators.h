// The wrappers of malloc and its relatives, of C++'s new and delete, and of mmap. Each calls the function
// that the program would have been bound to without it, so every block returns to its own allocator.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// None of these is signal-safe.
void allocators_start(void);
void operators_start(void);
void mapping_calls_start(const void *allocator);
// False if the program itself defines malloc.
bool allocators_see_malloc(void);
