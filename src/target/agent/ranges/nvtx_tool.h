// Makes the agent (plait's library in the profiled program) a tool for NVIDIA's NVTX API. Each library that
// uses NVTX loads the tool, and lets it fill in a table of functions.
//
// A domain's handle is a hash of its name, with the bit WIRE_EXCLUDED if the user has filtered it out. An
// event's "label" is a hash of its attributes, and is 0 if the event is not to be recorded.
#pragma once

#include "common/wire/nvtx_types.h"
#include "target/agent/ranges/range_stream.h"

// Whether any library has taken the agent for its tool. Until then, ids of ranges are not ours.
bool nvtx_tool_is_attached(void);
// Turns NVTX's handle into the agent's. For NULL, the default domain, that adds the flags.
uint64_t nvtx_tool_domain(nvtxDomainHandle_t domain);
uint64_t nvtx_tool_start(uint64_t domain, const struct range_event *event);
void nvtx_tool_end(uint64_t range);
