// The process that samples a target from outside, and its children, and sends the recorder what agents would.
//
// It is a process of its own so that it keeps time while the recorder reads symbols.
#pragma once
#include "common/preload/setting.h"

// Returns when `link` becomes readable, or after one look at each thread for a dump. It closes `link`
// once the last record is sent.
void watcher_run(pid_t target, const struct launch_setting *setting, bool is_dump, int link);
