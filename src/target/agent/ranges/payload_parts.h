// Copies NVTX's extended payloads, which the recorder (the plait process) decodes. `parts` are
// nvtxPayloadData_t.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The room that a copy needs; never 0.
size_t payload_parts_size(const void *parts, uint64_t count);
// Writes each part as a header (wire_part) and its bytes, and returns how many fitted.
uint64_t payload_parts_copy(const void *parts, uint64_t count, char *out, size_t room);
