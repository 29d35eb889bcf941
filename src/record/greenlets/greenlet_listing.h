// Lists the greenlets of another process that are switched out, and where each one stands, for `plait dump`.
#pragma once
#include "common/cpython/tasks.h"
#include "record/attach/remote_memory.h"

// As cpython_list_tasks. `walk` must read through `remote`. Returns false if some may be missing.
bool greenlet_list_suspended(struct cpython_walk *walk, struct remote_memory *remote,
                             void (*visit)(void *context, const struct cpython_task *task), void *context);
