// Tells from a file's path whether its code is the user's or a library's, and which Python module it is.
#pragma once
#include <stdbool.h>
#include <stddef.h>

// Joins `path` to `folder` unless it is absolute, and takes out "." and, where that names the same
// file, "..". `folder` may be NULL. The caller frees the result.
char *path_resolve(const char *folder, const char *path);

// Whether a Python file is of the standard library, an installed package or a compiler's cache.
bool path_is_python_library(const char *path);
// Whether a binary, or a source file compiled into one, came with the system or a package.
bool path_is_native_library(const char *path);
// Whether a script is among the commands of the system, a virtual environment or a conda environment.
bool path_is_installed_command(const char *path);

// The length of the ".py" of a script or the ".pyz" of a zipapp; 0 for any other file.
size_t path_script_suffix_length(const char *path);

// The end of the path, from the outermost of the packages around the file: the folders with an __init__.py.
const char *path_within_packages(const char *path);
// "pandas.core.frame"; for a script, its name without ".py". The caller frees the result.
char *path_python_module(const char *path);
