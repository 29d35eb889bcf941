// The Python names of an extension module's entry points: the C functions that it lists in its tables of
// methods and types. Those tables are data, so they are still there when the library has been stripped.
#pragma once
#include "common/base/intern.h"
#include "native/symbols/image.h"

// Comes between a name and an address, if unrelated functions have that name: "__init__ at 0x1fe10".
#define ENTRY_POINT_ADDRESS " at 0x"

// All zeros is an empty set.
struct entry_points {
    struct idmap by_start; // gives ids in `names`
    struct interner names;
};

// Finds none, and quickly, unless the library is an extension module for Python 3.
void entry_points_init(struct entry_points *points, const struct image *library);
// "dumps", or for a type's method "Pickler.dump". `start` is that of a function in the unwind table. NULL if
// no table lists it.
const char *entry_points_find(const struct entry_points *points, uint64_t start);
void entry_points_fini(struct entry_points *points);
