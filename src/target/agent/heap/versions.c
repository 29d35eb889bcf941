// The allocator's calls that only the newest libraries have.
#include "target/agent/core/versions.h"

EXPORT_IF_PRESENT(free_aligned_sized);
EXPORT_IF_PRESENT(free_sized);
