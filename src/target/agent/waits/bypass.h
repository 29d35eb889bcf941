// Binds the interpreter's imports (GOT entries) straight to libc where plait's wrapper would only cost time.
// If the recording does not time blocking calls ("waits"), that is every such call but those that wait for
// children. If it does, it is the calls on mutexes, of which the GIL makes eight around each system call.
// Waits that serve only to find the callers of thread pools are not timed in the interpreter either.
#pragma once
#include <link.h>
#include <stdbool.h>

// Not signal-safe. After python_start.
void bypass_wrappers(void);
// Whether the wrapper of this name would only cost time.
bool bypass_is_wanted(const char *name, bool by_interpreter);
bool bypass_is_interpreter(const struct dl_phdr_info *object);
