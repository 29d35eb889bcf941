// Binds the interpreter straight to libc for the blocking calls that need no wrapper there: all but the
// waits for children unless waits are recorded, and else those of the GIL's mutexes, eight for each system
// call.
#pragma once
#include <link.h>
#include <stdbool.h>

// Not signal-safe. After python_start.
void bypass_wrappers(void);
// Whether the wrapper of this name would only cost time.
bool bypass_is_wanted(const char *name, bool by_interpreter);
bool bypass_is_interpreter(const struct dl_phdr_info *object);
