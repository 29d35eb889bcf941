// Split DWARF (-gsplit-dwarf) leaves only a "skeleton" of each compilation unit in a library, with its
// addresses and lines. Its functions and their inlined calls are in a .dwo file, which libdw finds and opens.
#pragma once
#include <elfutils/libdw.h>

#include "common/base/error.h"
#include "native/symbols/image.h"

// Sets `*out` to the DIE that has the functions of `unit`, a compilation unit of `image`. That is `unit`
// itself unless it is a skeleton whose .dwo file is found. Fails if there is such a file that cannot be used.
bool split_dwarf_find_unit(const struct image *image, Dwarf_Die *unit, Dwarf_Die *out, struct error *err);
