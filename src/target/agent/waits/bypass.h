// Binds the interpreter's imports straight to libc where a wrapper would only cost time. If waits are not
// recorded, that is every blocking call but the waits for children. If they are, it is the calls on mutexes,
// of which the GIL makes eight around each system call.
#pragma once
#include <link.h>
#include <stdbool.h>

// Not signal-safe. After python_start.
void bypass_wrappers(void);
// Whether the wrapper of this name would only cost time.
bool bypass_is_wanted(const char *name, bool by_interpreter);
bool bypass_is_interpreter(const struct dl_phdr_info *object);
