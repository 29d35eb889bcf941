// Corrects the ranks of nested launchers, such as torchrun under srun. The inner launcher has a rank from the
// outer one, but gives its children other ranks. Its own rank then means nothing.
#pragma once
#include "store/read/result.h"

// Removes the rank of every process that has it from an outer launcher.
void launchers_unrank(struct result *result);
