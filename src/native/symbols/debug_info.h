// Source lines and inlined functions, from DWARF. Reads a compilation unit only when an address in
// it is asked for. One thread at a time.
#pragma once
#include "common/base/error.h"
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

// Whether the ELF file has DWARF, compressed or not.
bool debug_info_is_in(const struct image *image);
// NULL if the image, an opened ELF file, has no DWARF. The image must outlive it.
struct debug_info *debug_info_open(const struct image *image);
// Gives it the file in which dwz keeps the DWARF that several debug files share. Without this call, libdw
// looks for that file on the disk. The supplement must outlive `info`.
void debug_info_set_supplement(struct debug_info *info, const struct image *supplement);
// Accepts NULL.
void debug_info_free(struct debug_info *info);

// Sets `out` to the real function and then those inlined into it, each with the line that it is at.
void debug_info_scopes(struct debug_info *info, uint64_t address, source_scope_vec *out);
// The first reason why a file of split DWARF could not be used; NULL if there has been none.
const struct error *debug_info_problem(const struct debug_info *info);
