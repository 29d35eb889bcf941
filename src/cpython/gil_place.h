// Tells a wait for the GIL from any other, by the futex that the thread sleeps on. SIGNAL-SAFE.
#pragma once
#include "cpython/runtime.h"

// False where that cannot be known.
bool cpython_is_gil_address(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                            uint64_t futex_address);
