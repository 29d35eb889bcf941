// Notes the rare moments at which the agent (plait's library in the profiled program) has changed what the
// program sees, so that the result can say so. SIGNAL-SAFE.
#pragma once
#include <stdbool.h>

// Call this for each SIGURG that reaches the agent's handler, with the context that it interrupted. `is_ours`
// says that it is a sampling signal, and not one that the program sent.
void side_effects_check_signal(bool is_ours, bool program_has_handler, const void *context);
