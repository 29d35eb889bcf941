// Hooks CPython's allocators of objects and of its own memory, as tracemalloc does. Its raw allocator is
// malloc, which is wrapped anyway.
//
// The hooks go in while the interpreter starts: after PYTHONMALLOC and -X dev, which would replace them, and
// before tracemalloc, which would take them out when it stops.
#pragma once
#include <stdbool.h>

// For an interpreter whose start was not seen: puts the hooks in, or back.
void python_objects_check(void);
// Takes the hooks out, unless another tool's hook has been installed in front of ours.
void python_objects_unhook(void);
// Whether the interpreter has begun to shut down.
bool python_objects_are_torn_down(void);
// Also true for Python 2, which has no hooks to wait for: its arenas are counted in place of its objects.
bool python_objects_are_hooked(void);
