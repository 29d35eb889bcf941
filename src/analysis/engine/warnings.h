// All that a reader of a result must be told: what the recorder noted, and what the counts show.
#pragma once
#include "store/read/profile.h"

// Appends to the profile's warnings. Call it once.
void warnings_complete(struct profile *profile);
