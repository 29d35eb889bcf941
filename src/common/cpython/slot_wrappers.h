// Finds a slot wrapper, such as `int.__hash__`: the object in a type's dict by which Python code calls one of
// the type's C functions. It has its own pointer to that function, beside the one in the type. Any address
// may be invalid. SIGNAL-SAFE.
#pragma once
#include "common/cpython/objects.h"

// Gives the address of that pointer, or 0 if the type itself has no wrapper of that name in this interpreter.
uint64_t cpython_find_wrapped_function(const struct cpython_objects *objects, uint64_t interpreter,
                                       uint64_t type, const char *name);
