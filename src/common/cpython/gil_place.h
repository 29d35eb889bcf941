// Tells a wait for the GIL from any other, by the futex that the thread sleeps on. SIGNAL-SAFE.
#pragma once
#include "common/cpython/runtime.h"

// Always false on 3.5 and 3.6, whose GIL is a set of static variables that no exported symbol leads to.
bool cpython_is_gil_address(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                            uint64_t futex_address);
