// Finds definitions in Python source by its indentation, without parsing it.
#pragma once
#include "native/symbols/build_files.h"

// The nearest line, at or above `line`, that defines a function of this name; 0 if there is none.
int python_outline_find_def(const struct build_file *source, const char *name, int line);

// Python's qualified name for the function `name` at that line, such as "Grid.relax". The caller frees it.
char *python_outline_qualify(const struct build_file *source, const char *name, int line);
