// The agent as an NVTX tool.
//
// Each library that uses NVTX asks getenv for NVTX_INJECTION64_PATH, loads that file and lets it fill
// in a table of functions. The agent answers with its own path, so the variable is in no environment.
// If the program does have the variable, its tool stays.
#pragma once

#include "agent/lane.h"
#include "wire/nvtx_types.h"

// Whether any library has taken the agent for its tool. Until then, ids of ranges are not ours.
bool nvtx_tool_is_attached(void);
// Gives the handle that stands for NULL its flags.
uint64_t nvtx_tool_domain(nvtxDomainHandle_t domain);
uint64_t nvtx_tool_start(uint64_t domain, const struct lane_event *event);
void nvtx_tool_end(uint64_t range);
