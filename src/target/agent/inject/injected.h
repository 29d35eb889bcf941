// Starts the agent (plait's library in the profiled program) in a process that was already running, and puts
// it to rest when that recording ends.
//
// The library stays loaded, since threads may be inside its wrappers, and a later recording starts it again.
#pragma once
#include <stdbool.h>

// Puts the agent to rest after a recording has ended. The next thread to be sampled calls this, and if it
// fails, a later one tries again.
bool injected_stop(void);
void injected_restart_in_child(void);
