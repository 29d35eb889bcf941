// Binds the interpreter straight to libc for the blocking calls that need no wrapper there: all but the
// waits for children unless waits are recorded, and else those of the GIL's mutexes, eight for each system
// call.
#pragma once

// Not signal-safe. After python_start.
void bypass_wrappers(void);
