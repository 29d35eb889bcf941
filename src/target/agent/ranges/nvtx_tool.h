// Makes the agent a tool for NVIDIA's NVTX API. Each library that uses NVTX loads the tool, and lets it fill
// in a table of functions.
#pragma once

#include "common/wire/nvtx_types.h"
#include "target/agent/ranges/range_stream.h"

// Whether any library has taken the agent for its tool. Until then, ids of ranges are not ours.
bool nvtx_tool_is_attached(void);
// Turns NVTX's handle into the agent's. For NULL, the default domain, that adds the flags.
uint64_t nvtx_tool_domain(nvtxDomainHandle_t domain);
uint64_t nvtx_tool_start(uint64_t domain, const struct range_event *event);
void nvtx_tool_end(uint64_t range);
