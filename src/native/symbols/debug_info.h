// Source lines and inlined functions, from DWARF. Reads a compilation unit only when an address in
// it is asked for. One thread at a time.
#pragma once
#include "common/base/vec.h"
#include "native/symbols/image.h"

// One function that an address is in. The texts belong to the debug_info, and may be NULL.
struct source_scope {
    const char *symbol; // mangled, where the language mangles
    const char *declared_file, *file;
    const char *folder; // that relative file names start from
    int declared_line, line;
};

typedef VEC(struct source_scope) source_scope_vec;

// NULL if the image, an opened ELF file, has no DWARF. The image must outlive it.
struct debug_info *debug_info_open(const struct image *image);
// Accepts NULL.
void debug_info_free(struct debug_info *info);

// Sets `out` to the real function and then those inlined into it, each with the line that it is at.
void debug_info_scopes(struct debug_info *info, uint64_t address, source_scope_vec *out);
