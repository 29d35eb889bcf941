// Binds the interpreter straight to libc for the blocking calls that need no wrapper there: all of them
// unless waits are recorded, and else those of the GIL's mutexes, which are eight for each system call.
#pragma once

// Not signal-safe. After python_start.
void bypass_wrappers(void);
