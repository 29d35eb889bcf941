// The loader binds no calls to an injected agent, since the other libraries were there first. So it puts its
// wrappers into the imports of every object, those that are loaded later included, and takes them out again
// when the recording ends.
#pragma once
#include <stdbool.h>

// Not signal-safe.
bool rebinding_begin(void);
// Takes the wrappers out. Fails if another thread is changing imports.
bool rebinding_end(void);
void rebinding_restart_in_child(void);
