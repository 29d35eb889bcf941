// Notes the rare moments at which the agent has changed what the program sees, so that the result can say so.
// SIGNAL-SAFE.
#pragma once
#include <stdbool.h>

// For each SIGURG that reaches the agent's handler, with the context that it interrupted.
void side_effects_check_signal(bool is_ours, bool program_has_handler, const void *context);
