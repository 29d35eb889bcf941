// Finds the agent, the library that plait loads into a profiled program. It is installed beside the plait
// executable.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"

// With `for_memory`, it is the build that also wraps the allocators. The caller frees the path.
MUST_USE bool agent_file_find(bool for_memory, char **path, struct error *err);

// A name for that file that LD_PRELOAD can hold: the loader splits its value at spaces and colons.
// The caller frees it.
char *agent_file_preload_name(const char *path);
// The path of the small library beside it that exports ITT's JIT Profiling API. The caller frees it.
char *agent_file_jit_entry(const char *agent_path);
