// Places the Python frames of code that Nuitka has compiled. No eval loop runs them, so they have no boundary
// of their own (see interleave.h).
#pragma once
#include "record/stacks/native_stack.h"

// Whether the native frames show those functions with their lines, so that the Python frames would repeat
// them.
bool nuitka_stack_has_lines(const struct native_stack *native);

// Whether some of them are of a build that cannot give lines.
bool nuitka_stack_lacks_debug_info(const struct native_stack *native);

// A boundary for those that no Python code has called: an address in the outermost frame of Nuitka's code.
// 0 if there is no such frame.
uint64_t nuitka_stack_boundary(const struct native_stack *native);
