// Names the package that a file belongs to, and the module that a native library is, as a Python program
// knows them. It looks at the files around them. The caller frees each result.
#pragma once
#include "native/symbols/image.h"
#include "store/file/packages.h"

// `path` is a library's for native code, and otherwise a source file's.
char *package_name_of_file(const char *path, enum frame_kind kind, enum frame_origin origin);
// "pandas._libs.lib" for an extension module, and for any other library the name of its file.
char *module_name_of_library(const char *path, const struct image *image);
// Whether a library in site-packages belongs to an editable install, whose Python files are elsewhere.
bool library_is_editable(const char *path);
