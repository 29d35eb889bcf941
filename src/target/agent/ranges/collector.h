// The agent's side of common/wire/collector.h: what plait's Python package can ask for beyond NVTX.
#pragma once
#include "common/wire/collector.h"
#include "common/wire/records.h"

// Pauses, resumes or stops the whole recording.
void collector_steer(enum wire_steering steering);

// The exported one, under a name that no other library can take over.
extern const struct collector collector_of_agent;
