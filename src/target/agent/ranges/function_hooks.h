// Makes each call of some Python functions a range, by watching and never by wrapping them.
//
// From 3.12 sys.monitoring reports on those code objects alone. Before that the agent installs a frame
// evaluator (PEP 523). A generator's or coroutine's range lasts from its first run to its last, and gets the
// samples of the time that it runs. Not signal-safe.
#pragma once

#include "target/agent/python/python.h"
#include "target/agent/python/python_api.h"

// `flags` are the code's. Keeps the code object alive. Fails if it cannot be watched.
bool function_hooks_add(python_object *code, long flags, const char *module, const char *name);

void function_hooks_expect_greenlets(void);
