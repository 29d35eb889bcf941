// The list in which JIT compilers keep their ELF files for GDB. It is read from the live process, so this
// needs no code of plait's inside that process. All zeros at first.
#pragma once
#include "record/jit/regions.h"

struct gdb_lists {
    VEC(uint64_t) descriptors; // a library that has a compiler in it has its own list
    struct idmap known;        // entries, by a hash of their place and their contents
};

// Where a file has its list; 0 if it has none.
uint64_t gdb_list_find_in(const struct image *image);
void gdb_lists_add(struct gdb_lists *lists, uint64_t descriptor);
// Adds the files that are new. Returns whether there were any.
bool gdb_lists_read(struct gdb_lists *lists, pid_t pid, struct jit_regions *regions);
void gdb_lists_fini(struct gdb_lists *lists);
