// Makes the memory of a ring, and passes it to the recorder. SIGNAL-SAFE.
#pragma once
#include "common/wire/records.h"

// A sealed memfd, or -1.
int handover_make_memory(uint64_t size);
bool handover_send(int connection, const struct wire_hello *hello, int memory_fd);
