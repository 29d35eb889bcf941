// Forks and executes the program. The agent, which is plait's library, is preloaded unless it could not work
// there.
#pragma once
#include "common/preload/program.h"
#include "common/preload/setting.h"
#include "record/launch/relay.h"

struct child {
    pid_t pid;
    char path[PATH_MAX];
    enum launch_obstacle obstacle; // why the agent was left out; LAUNCH_CLEAR if it was not
};

// On failure `*failure_status` says whether the command was not found or could not run.
MUST_USE bool child_start(char **command, const struct launch_setting *setting, const struct relay *relay,
                          struct child *out, int *failure_status, struct error *err);
