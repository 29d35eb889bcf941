// Finds the agent library, which is installed beside the plait executable.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"

// The one for memory also wraps the allocators. The caller frees the path.
MUST_USE bool agent_file_find(bool for_memory, char **path, struct error *err);

// A name for that file that LD_PRELOAD can hold: the loader splits its value at spaces and colons.
// The caller frees it.
char *agent_file_preload_name(const char *path);
// The path of JIT_ENTRY_LIBRARY, which the caller frees.
char *agent_file_jit_entry(const char *agent_path);
