// A map from addresses to what is known of one process's JIT-compiled code. A new region replaces all that it
// overlaps. All zeros is an empty set.
#pragma once
#include "record/jit/object.h"

// A function that has only a name, and perhaps lines.
struct jit_function {
    uint64_t start, end;
    char *name, *module, *file; // the last two may be ""
    VEC(struct wire_jit_line) lines;
};

// A span of generated code. It has one of `functions`, `object` (an ELF file in memory) and `library`.
struct jit_region {
    uint64_t start, end;
    struct idmap locations;             // the ids that its addresses have in the result
    VEC(struct jit_function) functions; // the real one, and then those that are inlined into it
    struct jit_object *object;
    struct library *library; // a file that the program has loaded by itself, at `start`
};

struct jit_regions {
    VEC(struct jit_region) sorted;
    VEC(struct jit_object *) objects; // the oldest first; those that no region holds are dropped in time
    size_t objects_after_sweep;
};

// Valid until the set changes. NULL if there is none.
struct jit_region *jit_regions_find(const struct jit_regions *regions, uint64_t address);

// These copy what they are given.
void jit_regions_add_function(struct jit_regions *regions, const struct jit_function *function,
                              bool is_inlined);
void jit_regions_add_object(struct jit_regions *regions, struct jit_object *object);
void jit_regions_add_library(struct jit_regions *regions, uint64_t start, uint64_t end,
                             struct library *library);

// For a fork child.
void jit_regions_copy(struct jit_regions *to, const struct jit_regions *from);
void jit_regions_fini(struct jit_regions *regions);
