// Loads the agent into a running process and its children, and starts it.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"
#include "common/preload/setting.h"

// For a process of its own, which outlives a recorder that is killed meanwhile. It reports on `link`, and
// leaves out the remaining children once that is readable.
void injection_run(pid_t first, const struct launch_setting *setting, const char *agent_path, int link);

// The recorder's side. Waits to hear of the target itself, or for a signal. Only warnings follow.
MUST_USE bool injection_hear(int link, int signal_fd, struct error *err);
