// Keeps a copy of what NVTX's clients define only once: names, schemas and counters. An agent (plait's
// library in the profiled program) that was injected into a running process needs that, since a later
// recording of it meets the same handles.
#pragma once
#include "common/wire/records.h"

// Keeps a copy of a record that defines something. It does nothing for other kinds, for a repeat, when its
// memory is full, or before the first definitions_resend.
void definitions_keep(enum wire_kind kind, const void *header, size_t header_size, const void *rest,
                      size_t rest_size);
// Sends all that was kept to a new recording.
void definitions_resend(void);
