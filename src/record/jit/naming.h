// Writes the function names and source lines of an address in JIT-compiled code to the result.
#pragma once
#include "record/jit/regions.h"

// `region` has functions or an object.
void jit_name(struct recording *recording, const struct jit_regions *regions, const struct jit_region *region,
              uint64_t address, location_id location);
void jit_name_unknown(struct catalog *catalog, location_id location);
