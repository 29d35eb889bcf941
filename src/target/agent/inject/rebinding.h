// Routes the program's calls to the wrappers when the agent (plait's library in the profiled program) is
// injected into a running process. The loader binds no calls to it then, since the other libraries were there
// first. So the agent writes its wrappers into the imports (GOT entries) of every object, including those
// that are loaded later, and takes them out again when the recording ends.
#pragma once
#include <stdbool.h>

// Not signal-safe.
bool rebinding_begin(void);
// Takes the wrappers out. Fails if another thread is changing imports.
bool rebinding_end(void);
void rebinding_restart_in_child(void);
