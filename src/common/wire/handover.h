// Makes the shared memory for a process's ring buffer, and passes its descriptor to the recorder, the plait
// process that reads the ring. SIGNAL-SAFE.
#pragma once
#include "common/wire/records.h"

// A sealed memfd, or -1.
int handover_make_memory(uint64_t size);
bool handover_send(int connection, const struct wire_hello *hello, int memory_fd);
