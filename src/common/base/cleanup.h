// Scope-bound clean-up: attach the release to the declaration, then return early.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// The compiler warns if a caller ignores the return value.
#define MUST_USE __attribute__((warn_unused_result))
// Calls `release` with the variable's address when the variable goes out of scope.
#define SCOPED(release) __attribute__((cleanup(release)))
// Takes the pointer out of a SCOPED variable, which is then no longer released.
#define MOVE(owner) \
    ({ \
        __typeof__(owner) moved_ = (owner); \
        (owner) = NULL; \
        moved_; \
    })

static inline void drop_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

// For a variable of any pointer type.
static inline void drop_memory(void *variable)
{
    free(*(void **)variable);
}

static inline void drop_file(FILE **file)
{
    if (*file)
        fclose(*file);
}
