// What NVTX's clients define only once: names, schemas and counters. An injected agent keeps
// them, since a later recording meets the same handles.
#pragma once
#include "common/wire/records.h"

// Ignores other kinds of record, and all once it is full.
void definitions_keep(enum wire_kind kind, const void *header, size_t header_size, const void *rest,
                      size_t rest_size);
void definitions_resend(void);
