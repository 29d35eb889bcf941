// Starts the agent in a process that was already running, and puts it to rest when that recording ends.
//
// The library stays loaded, since threads may be inside its wrappers, and a later recording starts it again.
#pragma once
#include <stdbool.h>

// For a recording that has ended. It is done by the next thread to be sampled; if that fails, by a later one.
bool injected_stop(void);
void injected_restart_in_child(void);
