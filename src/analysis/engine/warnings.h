// Adds the warnings that follow from a result's own counts, such as lost samples or missing MPI ranks, to
// those that `plait record` stored in it. A result is a recorded profile.
#pragma once
#include "store/read/result.h"

// Appends to the result's warnings. Call it once.
void warnings_complete(struct result *result);
