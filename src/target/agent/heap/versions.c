// Exports the wrappers of the allocation calls that only the newest C libraries have, if this one has them.
#include "target/agent/core/versions.h"

EXPORT_IF_PRESENT(free_aligned_sized);
EXPORT_IF_PRESENT(free_sized);
