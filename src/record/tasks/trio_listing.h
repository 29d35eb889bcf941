// Lists trio's tasks and where each one waits, for `plait dump`.
#pragma once
#include "common/cpython/tasks.h"

// As cpython_list_tasks. Returns false if trio has been imported but no run of it was found. That of a busy
// thread may then be found in a later copy of the memory.
bool trio_list_tasks(struct cpython_walk *walk, void (*visit)(void *context, const struct cpython_task *task),
                     void *context);
