// The allocator's calls that only the newest libraries have.
#include "agent/versions.h"

EXPORT_IF_PRESENT(free_aligned_sized);
EXPORT_IF_PRESENT(free_sized);
