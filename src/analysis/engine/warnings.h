// All that a reader of a result must be told: what the recorder noted, and what the counts show.
#pragma once
#include "store/read/result.h"

// Appends to the result's warnings. Call it once.
void warnings_complete(struct result *result);
