// How the agent is started in a process that is already running.
#pragma once
#include <stdbool.h>

#define LATE_START_SYMBOL "plait_late_start"
// Of the memfd that holds a copy of the agent.
#define LATE_COPY_NAME "plait-agent"
#define LATE_SAME_RECORDING "it is in this recording already"

// Not signal-safe. `entry` is a launch_setting's, and `version` the recorder's. With `trusts_recorder` the
// process lets the recorder read its memory in spite of Yama. Returns NULL, or why it refuses.
const char *plait_late_start(const char *entry, const char *version, bool trusts_recorder);
