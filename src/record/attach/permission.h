// Whether plait may attach, and if not, what stands in the way and how to remove it.
#pragma once
#include <sys/types.h>

#include "common/base/cleanup.h"
#include "common/base/error.h"

// Leaves no trace in the process. If `*pid` is a thread's id, it is replaced by that of its process.
MUST_USE bool permission_check(pid_t *pid, struct error *err);
// The same for any process of this user, which is tested with a child process.
MUST_USE bool permission_check_machine(struct error *err);
// Whether plait may trace other users' processes too.
bool permission_is_wide(void);
