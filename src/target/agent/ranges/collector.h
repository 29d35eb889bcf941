// The "collector" is a table of functions that the agent (plait's library in the profiled program) exports to
// plait's Python package, for what NVTX cannot express: pausing the recording, and tying a range (a span of
// time that the program marks through NVTX) to an asyncio task or a generator. A task is known by its
// contextvars.Context.
#pragma once
#include "common/wire/collector.h"
#include "common/wire/records.h"

// Pauses, resumes or stops the whole recording.
void collector_steer(enum wire_steering steering);

// The exported table, under a hidden name that no other library can interpose.
extern const struct collector collector_of_agent;
