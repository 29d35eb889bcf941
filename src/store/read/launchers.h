// A launcher inside another has the outer one's rank, and gives its children others. Its own then means
// nothing.
#pragma once
#include "store/read/result.h"

// Takes the rank from every process that has it from an outer launcher.
void launchers_unrank(struct result *result);
