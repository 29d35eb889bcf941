// Says which functions of two results (recorded profiles) are the same one, though addresses, paths and lines
// have moved.
//
// A function is identified by its name and its module. A library's name counts without its version and its
// tags. A module that only one result has is paired with one that only the other has, if they share their
// functions: before.py with after.py.
#pragma once
#include "store/read/result.h"

enum side { BASE, NEW, SIDE_COUNT };

// Equal for the same function in both results. Equal texts are equal pointers. Has no padding.
struct function_key {
    const char *name, *module;
};

struct matching {
    struct interner texts;
    struct interner imported_names;            // of the extension modules in both results
    VEC(struct function_key) keys[SIDE_COUNT]; // by function
    bool have_nothing_in_common;               // both have functions of the user's own code, but share none
};

// `out` is all zeros.
void matching_init(struct matching *out, struct result *const results[SIDE_COUNT]);
struct function_key matching_key(struct matching *matching, enum side side, const struct result *result,
                                 function_id function);
void matching_fini(struct matching *matching);
