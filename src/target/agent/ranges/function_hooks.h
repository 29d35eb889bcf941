// Records each call of some Python functions as a range, which is a named span of time like those of NVTX. It
// watches the functions, and never wraps them.
//
// From 3.12 sys.monitoring reports on those code objects alone. Before that the agent (plait's library in the
// profiled program) installs a frame evaluator (PEP 523). A generator's or coroutine's range lasts from its
// first run to its last, and gets the samples of the time that it runs. Not signal-safe.
#pragma once

#include "target/agent/python/python.h"
#include "target/agent/python/python_api.h"

// `flags` are the code's. Keeps the code object alive. Fails if it cannot be watched.
bool function_hooks_add(python_object *code, long flags, const char *module, const char *name);

// Call this when the program imports greenlet, after which calls may end in any order.
void function_hooks_expect_greenlets(void);
