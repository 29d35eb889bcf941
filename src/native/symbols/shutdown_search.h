// Finds the function that shuts a CPython interpreter down. It joins the threads, runs the atexit handlers
// and frees every object.
#pragma once
#include "native/symbols/code_range.h"
#include "native/symbols/image.h"

// Adds the function with its parts. `interpreter` is the ELF file of the executable or of libpython, and may
// be stripped.
void shutdown_search(const struct image *interpreter, code_range_vec *out);
