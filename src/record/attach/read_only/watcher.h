// The *watcher* is the process that samples a target and its children from outside. It sends the recorder,
// which writes the result, the same records as plait's in-process library would.
//
// It is a process of its own so that it keeps time while the recorder reads symbols.
#pragma once
#include "common/preload/setting.h"

// `link` is a socket to the recorder. Returns when that becomes readable or, for `plait dump`, after one look
// at each thread. It closes `link` once the last record is sent.
void watcher_run(pid_t target, const struct launch_setting *setting, bool is_dump, int link);
