// Writes the function names and source lines of an address in JIT-compiled code to the result.
#pragma once
#include "record/jit/regions.h"

// `region` is the span of code that holds the address, and has either named functions or an ELF object.
// `location` is the id in the result under which the frames are written.
void jit_name(struct recording *recording, const struct jit_regions *regions, const struct jit_region *region,
              uint64_t address, location_id location);
void jit_name_unknown(struct catalog *catalog, location_id location);
