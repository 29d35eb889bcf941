// Finds the separate file that holds a library's symbols and DWARF, where GDB would look and in the
// user's folders. A file counts only if its build id, or failing that its checksum, matches.
#pragma once
#include "common/base/vec.h"
#include "native/symbols/image.h"

// `image` is the library's ELF file, which was opened from `path`. NULL if there is no such file.
struct image *debug_file_find(const struct image *image, const char *path, const text_vec *search_dirs);
