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

// `setting` is what the agent is told through the environment, and `relay` has the signal state that plait
// inherited, which the child gets back. On failure `*failure_status` says whether the command was not found
// or could not run.
MUST_USE bool child_start(char **command, const struct launch_setting *setting, const struct relay *relay,
                          struct child *out, int *failure_status, struct error *err);
