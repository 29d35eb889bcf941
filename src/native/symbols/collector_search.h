// Finds the garbage collector of a Python interpreter that has no symbol table.
//
// Every version exports PyGC_Collect. That calls the collector's main function, directly or through one
// small wrapper, and all else that those two call is small or exported.
#pragma once
#include "native/symbols/code_range.h"
#include "native/symbols/image.h"

// Adds the main function and its `.cold` part to `out`; nothing if the code does not have that shape.
void collector_search(const struct image *interpreter, code_range_vec *out);
