// All that can give names to the code of one library: its symbols, its DWARF, its debug files and its tables
// of Python methods. Each is read when it is first needed. It belongs to the namer's thread (namer.h).
#pragma once
#include "native/symbols/built_in_modules.h"
#include "native/symbols/debug_info.h"
#include "native/symbols/entry_points.h"
#include "native/symbols/symbol_table.h"
#include "record/stacks/namer.h"

// All zeros at first.
struct library_names {
    bool loaded, has_entry_points;
    struct image *image;
    struct image *debug_file;              // from the disk, or from the library's `.gnu_debugdata`
    struct image *downloaded, *supplement; // from debuginfod
    struct symbol_table symbols;
    struct debug_info *debug_info;    // NULL unless DWARF has been read
    struct built_in_modules built_in; // if it is a Python interpreter
    struct entry_points entry_points; // if it is a Python extension
};

// Does the part of the work that is quick, and that any run needs.
void library_names_open(struct library_names *names, const struct named_library *library);
// Opens the library, looks for its debug file, and reads the symbols of both. Problems become warnings.
void library_names_load(struct library_names *names, const struct named_library *library,
                        const text_vec *search_dirs, struct catalog *catalog);
// Takes over the two files, and adds their symbols. `supplement` may be NULL.
void library_names_add_download(struct library_names *names, struct image *file, struct image *supplement);

// The file that has the library's DWARF, or NULL.
struct image *library_names_dwarf_file(const struct library_names *names);
// There must be such a file.
void library_names_read_dwarf(struct library_names *names, const struct named_library *library,
                              struct catalog *catalog);
// Sets `out` as debug_info_scopes does. DWARF must have been read.
void library_names_scopes(struct library_names *names, const struct named_library *library,
                          struct catalog *catalog, uint64_t address, source_scope_vec *out);

// The Python name of the function that starts there; NULL unless it is an extension's entry point.
const char *library_names_entry_point(struct library_names *names, uint64_t start);

void library_names_fini(struct library_names *names);
