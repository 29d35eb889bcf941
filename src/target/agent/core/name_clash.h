// Detects a clash of names. A library may give one of libc's names to a function of its own: a `getline` from
// before POSIX had one, or an `mtx_lock` with other results than glibc's. No wrapper may look at such a call.
#pragma once
#include <stdbool.h>

// Not signal-safe. Whether `function`, the next definition of `name`, may mean something else than libc's.
bool name_clash_suspected(const char *name, const void *function);
// These two are not signal-safe either. They say whose such a definition is, and whether it is no function at
// all.
bool name_clash_is_glibc(const void *definition);
bool name_clash_is_variable(const void *definition);
