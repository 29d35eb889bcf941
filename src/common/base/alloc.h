// Allocation that never returns NULL: if memory runs out, plait prints a message and exits. A profiled
// program runs on, and its result file stays readable. The agent, plait's library that runs inside the
// program, must not use this.
#pragma once
#include <stddef.h>

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

ALLOCATES void *alloc_zeroed(size_t count, size_t size);
ALLOCATES void *alloc_resize(void *block, size_t count, size_t size);
// The copy is followed by a NUL.
ALLOCATES void *alloc_copy(const void *bytes, size_t size);
ALLOCATES char *alloc_text(const char *text);
ALLOCATES char *alloc_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define NEW(type) ((type *)alloc_zeroed(1, sizeof(type)))

// Sets the status that running out of memory exits with; 1 at first.
void alloc_set_failure_status(int status);
// Sets a function to call before that exit. It need not return.
void alloc_on_failure(void (*handler)(void));
// Fails in that way, for memory that was asked for by other means.
_Noreturn void alloc_fail(void);
