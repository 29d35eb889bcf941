// Loads the agent (plait's in-process sampling library) into a running process and its children, and starts
// it.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"
#include "common/preload/setting.h"

// Runs in a process of its own, so that it can finish even if the recorder (its parent, which writes the
// result) is killed. It reports on the socket `link`, and leaves out the remaining children once that is
// readable.
void injection_run(pid_t first, const struct launch_setting *setting, const char *agent_path, int link);

// The recorder's side. Waits for the outcome in the first process, or for a signal. After that, only warnings
// come over the link.
MUST_USE bool injection_hear(int link, int signal_fd, struct error *err);
