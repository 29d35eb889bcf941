// Tells from the text of a path alone whether a file was installed, and as a part of what. Nothing here looks
// at the file system, so it also serves a result that was recorded on another machine.
#pragma once
#include <stdbool.h>

// What follows the last folder that Python installs into, such as "pandas/core/frame.py". NULL if there is no
// such folder.
const char *installation_relative_path(const char *path);
// Whether that folder is the standard library's. Modules that are frozen into the interpreter count too.
bool installation_is_standard_library(const char *path);
// Whether a source file is a header of the system, a compiler or CPython, whose code ends up in other
// people's libraries.
bool installation_is_system_source(const char *path);
// Whether the file is in the cache of a compiler that runs inside the program, such as torch.compile.
bool installation_is_compiler_cache(const char *path);
